import { redactResult } from '../../dist/mcp/redaction';
import { hasSecretName } from '../../dist/cli/assistant/secret-files';

test.each([
  ['X-Auth-Email', 'ann1990@example.com', 'owner ann1990@example.com', 'owner ann1990@example.com'],
  ['X-Project-Key', 'PLATFORM', 'PLATFORM-12', 'PLATFORM-12'],
  ['X-Author', 'annabelle1990', 'by annabelle1990', 'by annabelle1990'],
  [
    'Cookie',
    'sid=abcdef123456; language=portuguese',
    'language portuguese abcdef123456',
    'language portuguese [redacted]',
  ],
  ['X-Auth-Key', 'made0up1key2', 'made0up1key2', '[redacted]'],
  ['Authorization', 'Bearer made-up-key', 'made-up-key', '[redacted]'],
  ['X-Password', 'p@ssword', 'p@ssword', '[redacted]'],
])('with the header %s: %s, a successful MCP result "%s" reads "%s"', (name, value, content, expected) => {
  expect(redactResult({ content }, { [name]: value })).toEqual({ content: expected });
});

test.each([
  ['secrets/db_password', true],
  ['deploy/Secrets/prod/db_password.txt', true],
  ['credentials/aws', true],
  ['secrets.prod.yaml', true],
  ['config/app-secrets.json', true],
  ['prod.credentials.yml', true],
  ['token.json', true],
  ['oauth_tokens.json', true],
  ['src/secrets.ts', false],
  ['docs/secrets.md', false],
  ['secretary/notes.txt', false],
  ['tokenizer.json', false],
])('whether the assistant takes %s for a secret is %s', (path, expected) => {
  expect(hasSecretName(path)).toBe(expected);
});
