// Credentials, and settings that would point a local server at another machine.
const WITHHELD = /^(ANTHROPIC_|CLAUDE|AWS_|DURABLE_CLAUDE_(REDIS_URL|STORE)|TEMPORAL_|OTEL_)/i;

/** The environment for the server and its installer. */
export function childEnvironment(): NodeJS.ProcessEnv {
  const names = Object.keys(process.env).filter((name) => !WITHHELD.test(name));
  return Object.fromEntries(names.map((name) => [name, process.env[name]]));
}
