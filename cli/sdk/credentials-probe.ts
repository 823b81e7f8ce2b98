// The Anthropic SDK (1.25) finds keys, tokens and profiles by itself, but cannot be asked whether it found any. So we
// have it prepare a request that is never sent, and recognise its error by the message.
// Delete this file once the SDK offers such a check.
import Anthropic from '@anthropic-ai/sdk';

/** Broken credentials count as present: the first real request says what is wrong with them. */
export function hasCredentials(): Promise<boolean> {
  const fetch = (): Promise<never> => Promise.reject(new Error('Not sent.'));
  return new Anthropic({ fetch, maxRetries: 0, logLevel: 'off' }).get('/v1/models').then(
    () => true,
    (error: Error) => !error.message.startsWith('Could not resolve authentication method'),
  );
}
