const { TestEnvironment } = require('jest-environment-node');

/** Gives tests a `testLog`, whose lines join the report of a test that fails and are dropped otherwise. */
module.exports = class extends TestEnvironment {
  log = [];

  async setup() {
    await super.setup();
    this.global.testLog = this.log;
  }

  handleTestEvent({ name, test }) {
    if (name !== 'test_done') return;
    const lines = this.log.splice(0);
    if (test.errors.length === 0 || lines.length === 0) return;
    const report = new Error(`Logged during this test:\n${lines.join('\n')}`);
    test.errors.push(Object.assign(report, { stack: report.message }));
  }
};
