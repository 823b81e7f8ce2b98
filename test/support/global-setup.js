const { startDevServer } = require('../../dist/dev-server/dev-server');
const cleanEnvironment = require('./clean-environment');

// A thousand task queues would each keep four partitions busy for five minutes after their test had ended.
const dynamicConfig = {
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'matching.maxTaskQueueIdleTime': '15s',
};

/** One Temporal server for every test that does not kill it. Each test has a task queue of its own. */
module.exports = async () => {
  cleanEnvironment();
  // Temporal's servers then trade some memory for less time spent collecting it.
  process.env.GOGC ??= '400';
  globalThis.temporalServer = await startDevServer({ dynamicConfig });
  // Every child process would spend a quarter of a second on these, and none leaves loopback.
  delete process.env.NODE_EXTRA_CA_CERTS;
  process.env.TEST_TEMPORAL_ADDRESS = globalThis.temporalServer.address;
};
