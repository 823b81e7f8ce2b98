/** Removes the developer's own settings, so that no test can reach the real Claude or a real Temporal. */
module.exports = () => {
  for (const name of Object.keys(process.env)) {
    if (/^(ANTHROPIC_|CLAUDE|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
  }
};
