// Clusters of in-process brokers, whose links are real TLS sockets on loopback.
import { expect, onTestFinished } from "vitest";
import { nodeNetwork } from "../../src/platform/network/node-network.ts";
import { localBroker } from "./broker.ts";
import { eventually } from "./waiting.ts";

export const SECRET = "a secret for tests only";
export const CUT_OFF = "cut off from the majority of the cluster: clients are sent away until that ends";

/** Founds a cluster of n1, n2 and so on. */
export async function startCluster(size = 3, settings = {}, options = {}) {
  const cluster = new Cluster(settings, options);
  const names = Array.from({ length: size }, (_, i) => `n${i + 1}`);
  cluster.nodes = names.map((name) => cluster.node(name, names));
  await Promise.all(cluster.nodes.map((node) => node.start()));
  // All at once, which spares them handing their queues to each other.
  onTestFinished(async () => {
    for (const { disk } of cluster.nodes) disk.release();
    await Promise.all(cluster.nodes.map((node) => node.stop()));
  });
  await untilLinked(cluster.nodes);
  return cluster;
}

export class Cluster {
  nodes = [];
  #settings;
  #options;
  /** `--peers` needs ports before anyone listens. So it gets made-up ones, and this has the real one for each. */
  #ports = new Map();

  constructor(settings = {}, options = {}) {
    this.#settings = settings;
    this.#options = options;
  }

  /** A blank node that has not started. */
  node(name, peerNames, settings = {}, options = {}) {
    const own = { node_name: name, peers: peerList(peerNames), cluster_secret: SECRET };
    const node = localBroker({ ...this.#settings, ...own, ...settings }, { ...this.#options, ...options });
    node.name = name;
    node.network = new Cable(this.#ports);
    // The last node of a test may outlive the others for that long.
    node.expectedErrors.push(CUT_OFF);
    return node;
  }
}

export function peerList(names) {
  return names.map((name) => `${name}=127.0.0.1:${name.slice(1)}`).join(",");
}

/** Resolves when each of them sees all of them up. */
export function untilLinked(nodes) {
  return eventually(async () => {
    for (const node of nodes) {
      expect(await nodeStates(node)).toMatchObject(Object.fromEntries(nodes.map(({ name }) => [name, "up"])));
    }
  });
}

export async function nodeStates(node) {
  const { body } = await node.api("GET", "/cluster");
  return Object.fromEntries(body.nodes.map(({ name, state }) => [name, state]));
}

export async function members(node, queue) {
  const { status, body } = await node.api("GET", `/queues/quorum/%2F/${encodeURIComponent(queue)}/status`);
  expect(status).toBe(200);
  return body;
}

export async function memberNames(node, queue) {
  return (await members(node, queue)).map((member) => member.node).sort();
}

export function leaderOf(node, queue) {
  return eventually(async () => {
    const leaders = (await members(node, queue)).filter(({ role }) => role === "leader");
    expect(leaders).toHaveLength(1);
    return leaders[0].node;
  });
}

/** One node's way to its peers. Pulling it resets its links, which to the others looks like a crash. */
class Cable {
  listen = nodeNetwork.listen;
  #ports;
  #sockets = [];
  #isPulled = false;

  constructor(ports) {
    this.#ports = ports;
  }

  pull() {
    this.#isPulled = true;
    for (const socket of this.#sockets.splice(0)) socket.destroy();
  }

  /** Its links stay open, and it says nothing more on them. */
  freeze() {
    this.#isPulled = true;
    for (const socket of this.#sockets) socket.write = () => {};
  }

  /** Keeps back all that the node writes after the next write with this text. Returns a function that sends it. */
  delayAfter(text) {
    const delayed = new Map(this.#sockets.map((socket) => [socket, []]));
    let hasBegun = false;
    for (const [socket, chunks] of delayed) {
      const write = socket.write.bind(socket);
      socket.write = (written, sent) => {
        if (hasBegun) chunks.push(Buffer.concat(written));
        write(hasBegun ? [Buffer.alloc(0)] : written, sent);
        hasBegun ||= Buffer.concat(written).includes(text);
      };
    }
    return () => {
      for (const [socket, chunks] of delayed) {
        delete socket.write;
        socket.write([Buffer.concat(chunks)], () => {});
      }
    };
  }

  /** From now on. Returns a function that says how many of the node's links have carried this text. */
  watchFor(text) {
    const carriers = new Set();
    for (const socket of this.#sockets) {
      const write = socket.write.bind(socket);
      socket.write = (written, sent) =>
        write(written, () => {
          if (Buffer.concat(written).includes(text)) carriers.add(socket);
          sent();
        });
    }
    return () => carriers.size;
  }

  plugIn() {
    this.#isPulled = false;
  }

  async listenSecure(address, secrets, accept, refused) {
    const carry = (socket) => this.#carries(socket) && accept(socket);
    const server = await nodeNetwork.listenSecure({ ...address, port: 0 }, secrets, carry, refused);
    this.#ports.set(address.port, server.address.port);
    const close = () => {
      this.#ports.delete(address.port);
      server.close();
    };
    return { address, close };
  }

  async connectSecure(address, secret) {
    const port = this.#ports.get(address.port);
    const socket = port && !this.#isPulled && (await nodeNetwork.connectSecure({ ...address, port }, secret));
    if (socket && this.#carries(socket)) return socket;
    throw new Error("nobody answers");
  }

  #carries(socket) {
    if (this.#isPulled) socket.destroy();
    else this.#sockets.push(socket);
    return !this.#isPulled;
  }
}
