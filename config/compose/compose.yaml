# Three nodes on one machine, reachable from that machine only:
#   export WEIR_CLUSTER_SECRET=$(openssl rand -hex 32) WEIR_DEFAULT_PASS=...
#   docker compose up --build --wait
name: weir

x-node: &node
  build: ../..
  restart: unless-stopped
  stop_grace_period: 60s
  # Each node's memory watermark is a part of this. Without it, all three would count on the whole machine.
  mem_limit: 2g
  ulimits:
    nofile: 131072
  environment:
    WEIR_PEERS: n1=n1:25672,n2=n2:25672,n3=n3:25672
    WEIR_CLUSTER_SECRET: ${WEIR_CLUSTER_SECRET:?set it to the output of openssl rand -hex 32}
    WEIR_DEFAULT_USER: ${WEIR_DEFAULT_USER:-admin}
    WEIR_DEFAULT_PASS: ${WEIR_DEFAULT_PASS:?set it to the first administrator's password}

# Founding needs all three at once, so none depends on another.
services:
  n1:
    <<: *node
    command: [serve, --node-name, n1]
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672", "127.0.0.1:15692:15692"]
    volumes: ["n1:/var/lib/weir"]
  n2:
    <<: *node
    command: [serve, --node-name, n2]
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:15673:15672", "127.0.0.1:15693:15692"]
    volumes: ["n2:/var/lib/weir"]
  n3:
    <<: *node
    command: [serve, --node-name, n3]
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:15674:15672", "127.0.0.1:15694:15692"]
    volumes: ["n3:/var/lib/weir"]

volumes:
  n1:
  n2:
  n3:
