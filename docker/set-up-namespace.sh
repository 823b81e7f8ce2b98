#!/bin/sh
# Creates the namespace and the search attributes on the server at TEMPORAL_ADDRESS, unless they exist.
set -eu

# The port opens before the server answers, and a new namespace takes some seconds to reach its caches.
retry() {
  attempts=1
  until "$@"; do
    if [ "$attempts" -ge 60 ]; then
      echo "Gave up on: $*" >&2
      exit 1
    fi
    attempts=$((attempts + 1))
    sleep 2
  done
}

ensure_namespace() {
  temporal operator namespace describe --namespace default >/dev/null 2>&1 ||
    temporal operator namespace create --namespace default --retention 720h
}

retry ensure_namespace
# Registering an attribute again with the same type changes nothing.
retry temporal operator search-attribute create --namespace default \
  --name ClaudeAgentName --type Keyword \
  --name ClaudeAgentStatus --type Keyword \
  --name ClaudeAgentOwner --type Keyword
# The server caches search attributes. Wait until it knows the new ones, so that the worker's first runs can use them.
retry temporal workflow count --namespace default --query 'ClaudeAgentName = "none" AND ClaudeAgentStatus = "none" AND ClaudeAgentOwner = "none"'
