import Anthropic from '@anthropic-ai/sdk';

export const NO_CREDENTIALS = 'No Claude credentials were found. Set ANTHROPIC_API_KEY, in the environment or in .env.';

/**
 * The SDK takes keys, tokens and profiles, so it is asked to prepare a request, which is never sent.
 * Broken credentials count as present: the first real request says what is wrong with them.
 */
export function hasCredentials(): Promise<boolean> {
  const fetch = (): Promise<never> => Promise.reject(new Error('Not sent.'));
  return new Anthropic({ fetch, maxRetries: 0, logLevel: 'off' }).get('/v1/models').then(
    () => true,
    (error: Error) => !error.message.startsWith('Could not resolve authentication method'),
  );
}
