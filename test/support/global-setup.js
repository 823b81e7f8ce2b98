const { startDevServer } = require('../../dist/dev-server/dev-server');
const cleanEnvironment = require('./clean-environment');

/** One Temporal server for every test that does not kill it. Each test has a task queue of its own. */
module.exports = async () => {
  cleanEnvironment();
  // Temporal's servers then trade some memory for less time spent collecting it.
  process.env.GOGC ??= '400';
  globalThis.temporalServer = await startDevServer();
  // Every child process would spend a quarter of a second on these, and none leaves loopback.
  delete process.env.NODE_EXTRA_CA_CERTS;
  process.env.TEST_TEMPORAL_ADDRESS = globalThis.temporalServer.address;
};
