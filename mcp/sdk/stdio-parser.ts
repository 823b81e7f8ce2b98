// The MCP SDK (2.6) has no option for how a server's output is parsed, and its parser rounds long numbers. So
// we replace the transport's private `_readBuffer`.
// Delete this file once the SDK takes a parser.
import { MAX_MESSAGE_BYTES } from '../../protocol/limits';
import { readMessage } from '../messages';

/** Servers often send a result twice, as content and as structured content. */
const MAX_LINE_BYTES = MAX_MESSAGE_BYTES * 3;
const NEWLINE = 0x0a;

export class LineTooLong extends Error {}

export function withOurParser<Transport extends object>(transport: Transport): Transport {
  return Object.assign(transport, { _readBuffer: new LineBuffer() });
}

class LineBuffer {
  private lines: string[] = [];
  private unfinished: Buffer[] = [];
  private unfinishedBytes = 0;

  append(chunk: Buffer): void {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      this.lines.push(Buffer.concat([...this.unfinished.splice(0), chunk.subarray(start, end)]).toString());
      this.unfinishedBytes = 0;
    }
    this.unfinished.push(chunk.subarray(start));
    this.unfinishedBytes += chunk.length - start;
    if (this.unfinishedBytes <= MAX_LINE_BYTES) return;
    this.clear();
    throw new LineTooLong(`it sent a message of over ${MAX_LINE_BYTES / 2 ** 20} MB`);
  }

  /** The transport reports a line that throws, such as a server's log, and reads on. */
  readMessage(): unknown {
    const line = this.lines.shift();
    return line === undefined ? null : (readMessage(line) ?? this.readMessage());
  }

  clear(): void {
    this.lines = [];
    this.unfinished = [];
    this.unfinishedBytes = 0;
  }
}
