import { reply, startFakeClaude, type Script } from 'durable-claude/testing';

const script: Script = ({ messages }) => {
  const latest = JSON.stringify(messages.at(-1)?.content);
  if (latest.includes('"is_error":true')) return 'Sorry, I could not do that.';
  if (latest.includes('Teapot')) return reply.call('track_parcel', { parcel: 'P-7' });
  if (latest.includes('tomorrow')) return 'Your teapot arrives tomorrow.';
  if (latest.includes('Refunded')) return 'I have refunded your order.';
  if (/refund/i.test(latest)) return reply.call('refund', { orderId: 'A-1' });
  return reply.call('find_order', { orderId: 'A-1' });
};

void startFakeClaude({ script, port: Number(process.env.PORT ?? 4010) }).then(({ url }) =>
  console.log(`The fake Claude is at ${url}`),
);
