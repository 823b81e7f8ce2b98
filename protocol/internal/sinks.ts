// A sink is a function of the worker that workflow code can call. It records nothing, and is skipped on replay.

export type AgentSinks = {
  claudeAgent: {
    /** The running step was cancelled at this time. Its activities would otherwise hear of it at their next heartbeat. */
    stopped(at: number): void;
  };
};
