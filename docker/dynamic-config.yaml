# Together these two make a step faster. The embedded server sets them too.
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 10000

# Otherwise the server reports to Temporal's version service.
frontend.enableServerVersionCheck:
  - value: false

# Otherwise the worker's first runs could fail on search attributes that were only just registered.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
