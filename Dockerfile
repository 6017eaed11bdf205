# docker build -t weir .                              Weir's own image
# docker build -t weir:rabbitmq --target rabbitmq .   The one that stands in for RabbitMQ's

FROM node:24-trixie-slim AS build
WORKDIR /opt/weir
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-trixie-slim AS runtime
WORKDIR /opt/weir
COPY --from=build /opt/weir/node_modules node_modules
COPY --from=build /opt/weir/dist dist
COPY package.json ./
COPY bin bin
COPY config config
RUN ln -s /opt/weir/bin/weir.js /usr/local/bin/weir
# "::" is every address of IPv6 and of IPv4. A node warns if RABBITMQ_DATA_DIR has data of RabbitMQ's that it passes over.
ENV NODE_ENV=production WEIR_HOST=:: RABBITMQ_DATA_DIR=/var/lib/rabbitmq

FROM runtime AS rabbitmq
# The user, its numbers and the modes are those of RabbitMQ's image, on which mounts and --user rely.
RUN groupadd --system --gid 999 rabbitmq \
  && useradd --system --uid 999 --gid 999 --home-dir /var/lib/rabbitmq rabbitmq \
  && install -d -m 1777 -o 999 -g 999 /var/lib/rabbitmq /etc/rabbitmq /etc/rabbitmq/conf.d \
  && install -m 644 config/docker/10-defaults.conf /etc/rabbitmq/conf.d/ \
  && for name in rabbitmq-server rabbitmq-diagnostics rabbitmqctl rabbitmq-plugins; do \
    ln -s /opt/weir/bin/rabbitmq.js /usr/local/bin/$name; \
  done
# Started as root, rabbitmq-server gives the volume to WEIR_SERVER_USER and becomes that user.
ENV WEIR_DATA_DIR=/var/lib/rabbitmq/mnesia/weir WEIR_SERVER_USER=999:999
WORKDIR /
VOLUME /var/lib/rabbitmq
EXPOSE 5671 5672 15671 15672 15691 15692
ENTRYPOINT []
CMD ["rabbitmq-server"]

# The last stage is the one that is built by default.
FROM runtime AS weir
RUN install -d -o 1000 -g 1000 /var/lib/weir
# The health check asks the node through a local socket, which WEIR_STATUS_SOCKET opens.
ENV WEIR_DATA_DIR=/var/lib/weir WEIR_STATUS_SOCKET=true
# The base image's user "node", by number so that Kubernetes can see that it is not root.
USER 1000:1000
VOLUME /var/lib/weir
EXPOSE 5672 15672 15692
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/opt/weir/bin/rabbitmq.js", "check_running"]
ENTRYPOINT ["weir"]
CMD ["serve"]
