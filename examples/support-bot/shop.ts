// Sample data, and stand-ins for a shop's database, payment provider and staff channel.
import { Table } from './table';

export interface Product {
  sku: string;
  name: string;
  priceCents: number;
  grams: number;
  inStock: number;
}

export interface Order {
  id: string;
  skus: string[];
  totalCents: number;
  status: 'shipped' | 'delivered' | 'refunded';
}

interface Rate {
  baseCents: number;
  centsPerKilo: number;
  days: number;
}

export interface RefundRequest {
  /** Claude's id for the call, by which the page finds its card. */
  id: string;
  /** Also the call's idempotency key. */
  approvalId: string;
  conversationId: string;
  customerId: string;
  orderId: string;
  /** Absent if the customer has no such order. */
  cents?: number;
  reason: string;
  /** A copy of the conversation's, kept once it has one. `lapsed` means that the approval ended with none. */
  decision?: { verdict: 'approved' | 'denied' | 'withdrawn' | 'lapsed'; at: string; by?: string; note?: string };
}

interface Refund {
  idempotencyKey: string;
  paid: boolean;
}

interface Payment {
  orderId: string;
  cents: number;
  idempotencyKey: string;
}

const PRODUCTS: Product[] = [
  { sku: 'KETTLE-1', name: 'Sample kettle', priceCents: 4900, grams: 1200, inStock: 14 },
  { sku: 'MUG-2', name: 'Sample mug', priceCents: 1200, grams: 350, inStock: 80 },
  { sku: 'PAN-3', name: 'Sample pan', priceCents: 6500, grams: 2400, inStock: 0 },
];

const ORDERS: { customerId: string; order: Order }[] = [
  { customerId: 'customer-1', order: { id: 'A-1001', skus: ['KETTLE-1'], totalCents: 4900, status: 'delivered' } },
  { customerId: 'customer-1', order: { id: 'A-1002', skus: ['MUG-2', 'MUG-2'], totalCents: 2400, status: 'shipped' } },
  { customerId: 'customer-2', order: { id: 'B-2001', skus: ['PAN-3'], totalCents: 6500, status: 'delivered' } },
];

const RATES = {
  domestic: { baseCents: 400, centsPerKilo: 100, days: 3 },
  international: { baseCents: 1200, centsPerKilo: 450, days: 9 },
} satisfies Record<string, Rate>;

export const database = {
  /** By order id. */
  refunds: new Table<Refund>('refunds'),
  requests: new Table<RefundRequest>('requests'),

  /** Another customer's order looks the same as none. */
  async findOrder(customerId: string, orderId: string): Promise<Order | undefined> {
    const order = ORDERS.find((row) => row.customerId === customerId && row.order.id === orderId)?.order;
    return order && this.refunds.get(orderId)?.paid ? { ...order, status: 'refunded' } : order;
  },

  async findProduct(sku: string): Promise<Product | undefined> {
    return PRODUCTS.find((product) => product.sku === sku);
  },

  async findRate(zone: keyof typeof RATES): Promise<Rate> {
    return RATES[zone];
  },

  /** Returns the order's refund, new or not. In SQL: a unique `order_id`, and `ON CONFLICT DO NOTHING`. */
  async insertRefundOnce(orderId: string, idempotencyKey: string): Promise<Refund> {
    const refund = this.refunds.get(orderId) ?? { idempotencyKey, paid: false };
    this.refunds.set(orderId, refund);
    return { ...refund };
  },

  async markRefundPaid(orderId: string): Promise<void> {
    const refund = this.refunds.get(orderId);
    if (refund) this.refunds.set(orderId, { ...refund, paid: true });
  },

  async insertRequestOnce(request: RefundRequest): Promise<void> {
    const cents = (await this.findOrder(request.customerId, request.orderId))?.totalCents;
    if (!this.requests.get(request.id)) this.requests.set(request.id, { ...request, cents });
  },
};

export const payments = {
  /** By idempotency key. */
  made: new Table<Payment>('payments'),

  /** Like a real provider, it pays once for each key, and as often as it is given a new one. */
  async refund(payment: Payment): Promise<void> {
    if (!this.made.get(payment.idempotencyKey)) this.made.set(payment.idempotencyKey, payment);
  },
};

export const staffChannel = {
  async post(text: string): Promise<void> {
    console.log(`To staff: ${text}`);
  },
};
