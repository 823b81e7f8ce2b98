import { api } from './api.mjs';

const STATUSES = {
  working: 'Working…',
  needs_approval: 'Our staff are reviewing your refund. You can close this page and come back.',
  blocked: 'We cannot answer just now. Your message is saved.',
  stopped: 'Stopped.',
  failed: 'We could not answer that. Please try again.',
  closed: 'This chat is closed. Start a new one.',
};

const [lines, status, error, input, send, stop] = ['lines', 'status', 'error', 'text', 'send', 'stop'].map((id) =>
  document.getElementById(id),
);

// The chat's id is in the address, so a reload or a bookmark finds it again.
if (!/^#[\w-]{1,64}$/.test(location.hash)) history.replaceState(null, '', `#${crypto.randomUUID()}`);
const chat = `/api/chats/${location.hash.slice(1)}`;

/** The running turn's text, by step. */
const steps = new Map();
/** What this page has sent. The server counts the queued messages, and the last of these are their text. */
const sent = [];
let queued = 0;
/** The running turn, which the stop button names. */
let turnId;
let source;
/** Kept until the server has confirmed it, so that sending it again reuses its id. */
let unconfirmed;

function addLine(from, text) {
  const line = Object.assign(document.createElement('p'), { className: from, textContent: text });
  lines.append(line);
  return line;
}

function showStatus(name) {
  status.textContent = `${STATUSES[name] ?? ''}${queued > 0 ? ` Messages waiting their turn: ${queued}.` : ''}`;
}

function show(event) {
  switch (event.type) {
    case 'history':
      lines.replaceChildren();
      steps.clear();
      for (const { from, text } of event.lines) addLine(from, text);
      ({ queued, turnId } = event);
      if (queued > 0) for (const text of sent.slice(-queued)) addLine('customer queued', text);
      stop.disabled = turnId === undefined;
      return showStatus('working');
    case 'text':
      if (!steps.has(event.step)) steps.set(event.step, addLine('bot', ''));
      return steps.get(event.step).append(event.text);
    case 'retry':
      steps.get(event.step)?.remove();
      return steps.delete(event.step);
    case 'status':
      return showStatus(event.status);
    case 'done':
      source.close();
      stop.disabled = true;
      return showStatus(event.ending);
  }
}

function listen() {
  source?.close();
  source = new EventSource(`${chat}/events`);
  source.onmessage = ({ data }) => {
    show(JSON.parse(data));
    lines.scrollTop = lines.scrollHeight;
  };
  source.onerror = () => {
    const refused = source.readyState === EventSource.CLOSED;
    status.textContent = refused ? "Not connected. Sign in with a link from the server's output." : 'Reconnecting…';
  };
}

async function attempt(action) {
  error.textContent = '';
  await action().catch(({ message }) => (error.textContent = message));
}

document.querySelector('form').onsubmit = async (event) => {
  event.preventDefault();
  if (input.value.trim() === '') return;
  if (unconfirmed?.text !== input.value) unconfirmed = { messageId: crypto.randomUUID(), text: input.value };
  send.disabled = input.readOnly = true;
  await attempt(async () => {
    await api(`${chat}/messages`, unconfirmed).catch((refusal) => {
      // A message that found the queue full keeps that outcome, so the next try needs a new id.
      if (refusal.status === 429) unconfirmed = undefined;
      throw refusal;
    });
    sent.push(unconfirmed.text);
    addLine('customer queued', unconfirmed.text);
    unconfirmed = undefined;
    input.value = '';
    showStatus('working');
    listen();
  });
  send.disabled = input.readOnly = false;
};
stop.onclick = () => attempt(() => api(`${chat}/stop`, { turnId }));
window.onhashchange = () => location.reload();
// A browser allows few connections to a server, so a hidden tab gives its own up.
document.onvisibilitychange = () => (document.hidden ? source.close() : listen());
listen();
