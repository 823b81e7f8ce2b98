import { api } from './api.mjs';

const REFRESH_MS = 2000;

const list = document.getElementById('refunds');
const status = document.getElementById('status');
const dollars = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });

/** By approval id. A card stays as it is across refreshes, so a half-typed reason survives. */
const cards = new Map();

function addCard({ conversationId, approvalId, customerId, orderId, reason }) {
  const card = document.querySelector('template').content.firstElementChild.cloneNode(true);
  card.querySelector('h2').textContent = `${orderId} for ${customerId}`;
  card.querySelector('blockquote').textContent = reason;
  for (const button of card.querySelectorAll('button')) {
    button.onclick = async () => {
      const decision = { verdict: button.value, reason: card.querySelector('input').value || undefined };
      try {
        await api('/api/decisions', { conversationId, approvalId, ...decision });
        card.hidden = true;
      } catch ({ message }) {
        card.querySelector('[role=alert]').textContent = message;
      }
    };
  }
  list.append(card);
  cards.set(approvalId, card);
  return card;
}

function describe({ order, expiresAt }) {
  if (!order) return 'This customer has no such order.';
  const expiry = `The request expires on ${new Date(expiresAt).toLocaleString()}.`;
  return `${dollars.format(order.totalCents / 100)}, ${order.skus.join(', ')}, ${order.status}. ${expiry}`;
}

async function refresh() {
  try {
    const refunds = await api('/api/refunds');
    for (const refund of refunds) {
      (cards.get(refund.approvalId) ?? addCard(refund)).querySelector('.order').textContent = describe(refund);
    }
    for (const [id, card] of cards) {
      if (refunds.some(({ approvalId }) => approvalId === id)) continue;
      card.remove();
      cards.delete(id);
    }
    status.textContent = refunds.length === 0 ? 'Nothing is waiting.' : '';
  } catch ({ message }) {
    status.textContent = message;
  }
  setTimeout(() => void refresh(), REFRESH_MS);
}

await refresh();
