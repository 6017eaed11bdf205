import { expect, test } from "vitest";
import { mapValue } from "../../src/amqp10/types/value.ts";
import { queueAt, RawPeer } from "../support/amqp10.ts";
import { frame, frameParser, message, rawFrame } from "../support/amqp10-frames.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { forSeeds, mutate, TIMEOUT_MS } from "./support.ts";

const ADDRESSES = [queueAt("classic"), queueAt("quorum"), "bare", "/topic/#", "/exchanges/amq.topic/k", "/management"];
const EDGES = [0, 0, 1, 2, 5, 100, 2 ** 31, 2 ** 32 - 1];
const PAIRED = mapValue("symbol", { paired: { type: "boolean", value: true } });
const SYNC_CHANNEL = 9;

/** Makes frames that mostly fit the sessions and links that it has asked for, so that they get past the first checks. */
class Script {
  /** For each channel that has a session, the role of each of its handles. */
  #sessions = new Map();
  #random;

  constructor(random) {
    this.#random = random;
  }

  next() {
    const random = this.#random;
    const bytes = this.#frame(random.below(2));
    return random.percent(1) ? rawFrame(bytes.readUInt16BE(6), mutate(random, bytes.subarray(8))) : bytes;
  }

  #frame(channel) {
    const random = this.#random;
    const edge = () => random.pick(EDGES);
    const windows = { nextOutgoingId: edge(), incomingWindow: edge(), outgoingWindow: edge() };
    const links = this.#sessions.get(channel);
    if (!links || random.percent(4)) {
      if (!this.#sessions.delete(channel)) this.#sessions.set(channel, new Map());
      return frame(channel, links ? "end" : "begin", windows);
    }
    const handle = random.below(3);
    if (!links.has(handle)) {
      links.set(handle, random.percent(50));
      return frame(channel, "attach", this.#attach(handle, links.get(handle)));
    }
    if (random.percent(8) && links.delete(handle)) return frame(channel, "detach", { handle, closed: true });
    if (!links.get(handle) && random.percent(90)) return this.#transfer(channel, handle);
    if (random.percent(60)) {
      const asks = { drain: random.percent(20), echo: random.percent(20) };
      return frame(channel, "flow", { ...windows, ...asks, handle, deliveryCount: edge(), linkCredit: edge() });
    }
    const state = { kind: random.pick(["accepted", "released", "rejected", "modified"]), deliveryFailed: true };
    return frame(channel, "disposition", {
      role: true,
      first: edge(),
      last: edge(),
      settled: random.percent(80),
      state,
    });
  }

  #attach(handle, role) {
    const random = this.#random;
    const dynamic = { dynamic: true, capabilities: [random.pick(["temporary-queue", "rabbitmq:volatile-queue"])] };
    const end = random.percent(15) ? dynamic : { address: random.pick([...ADDRESSES, undefined]) };
    const ends = { source: { kind: "source", ...end }, target: { kind: "target", ...end } };
    const maxMessageSize = random.pick([0, 0, 0, 200]);
    return { name: "n", handle, role, sndSettleMode: random.below(3), ...ends, maxMessageSize, properties: PAIRED };
  }

  #transfer(channel, handle) {
    const random = this.#random;
    const properties = { to: random.pick(ADDRESSES), subject: "GET", replyTo: "$me", messageId: "1" };
    const payload = message(Buffer.alloc(random.pick([0, 10, 3000])), { properties });
    const cut = random.percent(70) ? payload.length : random.below(payload.length);
    const fields = { handle, deliveryId: random.pick(EDGES), settled: random.percent(30) };
    const first = frame(channel, "transfer", { ...fields, more: cut < payload.length }, payload.subarray(0, cut));
    if (cut === payload.length || random.percent(10)) return first;
    const last = frame(channel, "transfer", { handle, aborted: random.percent(20) }, payload.subarray(cut));
    return Buffer.concat([first, last]);
  }
}

async function talk(node, random, heard) {
  const peer = await (await RawPeer.connect(node.port)).open({ maxFrameSize: random.pick([512, 4096]) });
  const script = new Script(random);
  const hear = frameParser((got) => peer.frames.add(got));
  peer.socket.removeAllListeners("data").on("data", hear);
  const sync = [
    frame(SYNC_CHANNEL, "begin", { nextOutgoingId: 0, incomingWindow: 1, outgoingWindow: 1 }),
    frame(SYNC_CHANNEL, "end"),
  ];
  const isAnswer = ({ kind, channel }) => kind === "close" || (kind === "end" && channel === SYNC_CHANNEL);
  for (const _ of range(1, 25)) {
    peer.socket.write(Buffer.concat([...range(0, random.below(5)).map(() => script.next()), ...sync]));
    const { kind } = await peer.frames.until((items) => items.find(isAnswer));
    for (const got of peer.frames.items.splice(0)) heard.add(got.state?.kind ?? got.kind);
    if (kind === "close") break;
  }
  peer.socket.destroy();
}

test.each([
  ["a node", async () => [await startBroker()]],
  ["a cluster", async () => (await startCluster()).nodes],
])(
  "frames of AMQP 1.0 in any order harm neither %s nor a bystander, and leave nothing behind",
  async (_, start) => {
    const nodes = await start();
    const bystander = await nodes[0].channel();
    const heard = new Set();
    for (const type of ["classic", "quorum"]) await declare(bystander, type, type);
    await declare(bystander, "bystander", "quorum");
    await forSeeds(24, async (random) => {
      const talks = range(1, 3).map(() => talk(random.pick(nodes), random, heard));
      await Promise.all([publish(bystander, "bystander", range(1, 5)), ...talks]);
      expect(await drainNumbers(bystander, "bystander")).toEqual(range(1, 5));
    });
    expect([...heard]).toEqual(expect.arrayContaining(["accepted", "transfer", "detach", "flow"]));
    for (const node of nodes) {
      await eventually(async () => {
        const metrics = await node.metrics();
        const pools = ["staged", "mailboxes", "outboxes", "leaving_medium", "stuck"];
        expect(pools.map((pool) => metrics.value("weir_pool_used_bytes", { pool }))).toEqual(pools.map(() => 0));
        expect(metrics.value("rabbitmq_channels")).toBe(node === nodes[0] ? 1 : 0);
        expect([...metrics.holds("channel"), ...metrics.holds("connection")]).toEqual([]);
        const { body: queues } = await node.api("GET", "/queues");
        expect(
          queues.filter((queue) => queue.exclusive || queue.consumers + queue.messages_unacknowledged > 0),
        ).toEqual([]);
      });
    }
  },
  TIMEOUT_MS,
);
