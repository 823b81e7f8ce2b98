const { default: Sequencer } = require('@jest/test-sequencer');

const SHORT_BUT_SLOW = /(large-values|history-size|interleavings|in-calls|in-requests)\.test\.ts$/;

/** In a fresh clone Jest starts the longest files first, which would leave these running alone at the end. */
module.exports = class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) => (SHORT_BUT_SLOW.test(path) ? 0 : 1);
    return super.sort(tests).sort((first, second) => rank(first) - rank(second));
  }
};
