import { EventEmitter, once } from 'node:events';

/** A Claude client whose streams stop after as many pieces of text as the test has allowed. */
export function holdReplies(claude) {
  const changes = new EventEmitter();
  let allowed = 0;
  async function* held(sse, signal) {
    let pieces = 0;
    for (const frame of sse.split(/(?<=\n\n)/)) {
      if (frame.startsWith('event: content_block_delta') || frame.startsWith('event: content_block_stop')) pieces++;
      while (pieces > allowed) await once(changes, 'allowed', { signal });
      yield Buffer.from(frame);
    }
  }
  const anthropic = claude.client().withOptions({
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (!response.headers.get('content-type').startsWith('text/event-stream')) return response;
      return new Response((ReadableStream as any).from(held(await response.text(), init.signal)), response);
    },
  });
  return { anthropic, allow: (pieces) => void ((allowed = pieces), changes.emit('allowed')) };
}
