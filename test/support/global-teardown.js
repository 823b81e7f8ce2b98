module.exports = () => globalThis.temporalServer.stop();
