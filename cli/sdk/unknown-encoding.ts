// In Temporal SDK 1.28, a payload that needs a codec fails with a general `ValueError`, so only the message tells this
// case from others.
// Delete this file once the SDK gives the case an error type of its own.

export function isMissingCodec(message: string): boolean {
  return message.includes('Unknown encoding');
}
