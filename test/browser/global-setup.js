const setUp = require('../support/global-setup');
const tearDown = require('../support/global-teardown');

/** Playwright calls what this returns after the last test. */
module.exports = () => setUp().then(() => tearDown);
