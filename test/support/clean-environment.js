/** Removes the developer's own settings, so that no test can reach the real Claude, a real Temporal or their Redis. */
module.exports = () => {
  for (const name of Object.keys(process.env)) {
    if (/^(ANTHROPIC_|CLAUDE|DURABLE_CLAUDE_REDIS_URL|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
  }
};
