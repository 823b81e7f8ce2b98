import Anthropic, { type ClientOptions } from '@anthropic-ai/sdk';

export function withoutClaudeSettings(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const names = Object.keys(env).filter((name) => !/^(ANTHROPIC_|CLAUDE)/i.test(name));
  return Object.fromEntries(names.map((name) => [name, env[name]]));
}

/**
 * The SDK's constructor reads variables such as ANTHROPIC_CUSTOM_HEADERS whatever options it is given, so it runs
 * without them. A subclass also covers the copies that `withOptions` makes.
 */
export class IsolatedClient extends Anthropic {
  constructor(options: ClientOptions) {
    const ambient = process.env;
    process.env = withoutClaudeSettings(ambient);
    try {
      super(options);
    } finally {
      process.env = ambient;
    }
  }
}
