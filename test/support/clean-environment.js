/** Removes the developer's own settings, so that no test can reach the real Claude, a real Temporal, their Redis or their store. */
module.exports = () => {
  for (const name of Object.keys(process.env)) {
    if (/^(ANTHROPIC_|CLAUDE|AWS_|DURABLE_CLAUDE_(REDIS_URL|STORE)|TEMPORAL_(?!CLI_PATH))/.test(name))
      delete process.env[name];
  }
};
