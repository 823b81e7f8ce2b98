const { startDevServer } = require('../../dist/worker/server/dev-server');

/** One Temporal server for every test that does not kill it. Each test has a task queue of its own. */
module.exports = async () => {
  for (const name of Object.keys(process.env)) {
    if (/^(ANTHROPIC_|CLAUDE|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
  }
  globalThis.temporalServer = await startDevServer({});
  process.env.TEST_TEMPORAL_ADDRESS = globalThis.temporalServer.address;
};
