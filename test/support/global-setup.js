const { startDevServer } = require('../../dist/dev-server/dev-server');
const cleanEnvironment = require('./clean-environment');

/** By default the server keeps four partitions for each task queue, and the tests make over a thousand queues. */
const ONE_PARTITION = { 'matching.numTaskqueueReadPartitions': 1, 'matching.numTaskqueueWritePartitions': 1 };

/** One Temporal server for every test that does not kill it. Each test has a task queue of its own. */
module.exports = async () => {
  cleanEnvironment();
  // Temporal's servers then trade some memory for less time spent collecting it.
  process.env.GOGC ??= '400';
  globalThis.temporalServer = await startDevServer({ dynamicConfig: ONE_PARTITION });
  // Every child process would spend a quarter of a second on these, and none leaves loopback.
  delete process.env.NODE_EXTRA_CA_CERTS;
  process.env.TEST_TEMPORAL_ADDRESS = globalThis.temporalServer.address;
};
