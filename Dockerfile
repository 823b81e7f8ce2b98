# Debian, because Temporal's native module needs glibc.
FROM node:22.22.0-bookworm-slim AS base
WORKDIR /app

FROM base AS build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
# The peers are also dev dependencies, so `--omit=dev` would remove them. This keeps them, at their locked versions.
RUN npm pkg delete devDependencies peerDependenciesMeta \
  && npm prune --ignore-scripts --no-audit --no-fund

FROM base
# Temporal's native client reads the system's root certificates for TLS.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
ENV NODE_ENV=production
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# Lets mounted agent files import 'durable-claude'.
RUN ln -s .. node_modules/durable-claude
USER node
CMD ["node", "dist/cli/main.js", "worker"]
