const { default: Sequencer } = require('@jest/test-sequencer');

const SHORT_BUT_SLOW =
  /[\\/](crashes[\\/]in-.*|cli[\\/](conversations|run)|workflow[\\/](large-values|history-size|interleavings|compaction))\.test\.ts$/;
const QUICK = /[\\/]test[\\/]unit[\\/]/;

/**
 * With no timings yet, Jest starts the longest files first. That would leave short but slow ones running alone at the
 * end, where the quick ones fill the gaps better.
 */
module.exports = class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) => (SHORT_BUT_SLOW.test(path) ? 0 : QUICK.test(path) ? 2 : 1);
    return super.sort(tests).sort((first, second) => rank(first) - rank(second));
  }
};
