// How a refund stands comes from the shop's records, so the customer need not take Claude's word for it.
import { useState, type ReactNode } from 'react';
import type { RequestView } from '../refund-requests';
import { request } from './requests';

export type OwnRequest = Pick<RequestView, 'id' | 'orderId' | 'status'> & { note?: string };

export const STATUSES: Record<RequestView['status'], string> = {
  waiting: 'Waiting for our staff.',
  approved: 'Approved, and not yet paid.',
  paid: 'Approved and paid.',
  duplicate: 'Not paid: this order was already refunded.',
  unknown: 'Not paid: this account has no such order.',
  denied: 'Declined. Nothing was paid.',
  withdrawn: 'Withdrawn. Nothing was paid.',
  lapsed: 'Ended with no decision. Nothing was paid.',
};

const withdraw = (id: string): Promise<unknown> => request(`/customer/requests/${id}/withdraw`, {});

export function RefundCard({ id, orderId, status, note }: OwnRequest): ReactNode {
  const [problem, setProblem] = useState('');
  return (
    <article className={status}>
      <h2>Refund of {orderId}</h2>
      <footer>
        <span>
          {STATUSES[status]} {note && <q>{note}</q>} {status === 'waiting' && problem}
        </span>
        {status === 'waiting' && (
          <button
            className="quiet"
            onClick={() => void withdraw(id).catch(({ message }: Error) => setProblem(message))}
          >
            Withdraw
          </button>
        )}
      </footer>
    </article>
  );
}
