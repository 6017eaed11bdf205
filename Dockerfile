# Debian rather than Alpine: the addon that locks the data directory needs glibc.
FROM node:20-bookworm-slim AS build
WORKDIR /opt/weir
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:20-bookworm-slim
WORKDIR /opt/weir
COPY --from=build /opt/weir/node_modules node_modules
COPY --from=build /opt/weir/dist dist
COPY package.json ./
COPY bin bin
COPY config config
RUN ln -s /opt/weir/bin/weir.js /usr/local/bin/weir \
  && mkdir -p /var/lib/weir \
  && chown 1000:1000 /var/lib/weir

ENV NODE_ENV=production WEIR_HOST=0.0.0.0 WEIR_DATA_DIR=/var/lib/weir
# The base image's user "node", by number so that Kubernetes can see that it is not root.
USER 1000:1000
VOLUME /var/lib/weir
EXPOSE 5672 15672 15692
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["node", "--input-type=module", "--eval", \
  "const port = process.env.WEIR_MANAGEMENT_TCP_PORT ?? 15672; \
  const { ok } = await fetch(`http://127.0.0.1:${port}/api/health/checks/ready-to-serve-clients`); \
  process.exit(ok ? 0 : 1);"]
ENTRYPOINT ["weir"]
CMD ["serve"]
