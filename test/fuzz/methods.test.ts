import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { methodFrame } from "../support/frames.ts";
import { Conversation } from "./conversation.ts";
import { forSeeds, TIMEOUT_MS } from "./support.ts";

const INTERNAL_ERROR = 541;
const ANSWERS = ["channel.flow-ok", "channel.close", "channel.close-ok", "connection.close", "connection.close-ok"];

/** A client that gets up again whenever the broker has closed its channel or its connection. */
class Talker {
  #broker;
  #conversation;
  #heard;
  #client;

  constructor(broker, conversation, heard) {
    this.#broker = broker;
    this.#conversation = conversation;
    this.#heard = heard;
  }

  /** Resolves when the broker has dealt with the frames. If it never does, the test times out. */
  async say(frames) {
    if (!this.#client) {
      this.#client = await this.#broker.raw();
      this.#client.write(this.#conversation.mode());
    }
    const client = this.#client;
    client.write(...frames, methodFrame(1, "channel.flow", { active: true }));
    const { name } = await client.inbox.until((items) => items.find((item) => ANSWERS.includes(item.name)));
    for (const { name, replyCode, replyText } of client.inbox.items.splice(0)) {
      expect(replyCode, replyText).not.toBe(INTERNAL_ERROR);
      this.#heard.add(name);
    }
    if (name !== "channel.flow-ok") this.vanish();
  }

  vanish() {
    this.#client?.socket.destroy();
    this.#client = undefined;
  }
}

test.each([
  ["a node", 24, async () => [await startBroker()]],
  ["a cluster", 24, async () => (await startCluster()).nodes],
])(
  "methods in any order harm neither %s nor a bystander",
  async (_, count, start) => {
    const nodes = await start();
    const bystander = await nodes[0].channel();
    const heard = new Set();
    await declare(bystander, "bystander", "quorum");
    await forSeeds(count, async (random) => {
      const conversations = range(0, 2).map(() => new Conversation(random));
      const talkers = conversations.map((conversation) => new Talker(random.pick(nodes), conversation, heard));
      const talk = async (talker, i) => {
        for (const _ of range(1, 15)) await talker.say(range(0, random.below(5)).map(() => conversations[i].next()));
        talker.vanish();
      };
      for (const frame of conversations[0].furnishings()) await talkers[0].say([frame]);
      await Promise.all([publish(bystander, "bystander", range(1, 5)), ...talkers.map(talk)]);
      expect(await drainNumbers(bystander, "bystander")).toEqual(range(1, 5));
      for (const { log } of nodes) expect(log.items.filter(({ level }) => level === "error")).toEqual([]);
    });
    expect([...heard]).toEqual(expect.arrayContaining(["basic.ack", "tx.commit-ok", "channel.close"]));
    for (const node of nodes) await node.untilMetric("rabbitmq_channels", node === nodes[0] ? 1 : 0);
    // What they have left on the disk opens too.
    await Promise.all(nodes.map((node) => node.stop()));
    await Promise.all(nodes.map((node) => node.start()));
  },
  TIMEOUT_MS,
);
