import { randomUUID } from "node:crypto";
import type { AmqpClient } from "../../../amqp/client/client.ts";
import type { AmqpEndpoint } from "../../../amqp/client/endpoint.ts";
import { explain, NOT_FOUND, replyCode } from "../../../amqp/client/errors.ts";
import { declareQueue } from "../../../amqp/client/queues.ts";
import { type FieldTable, textField } from "../../../amqp/field-table.ts";
import { FRAME_CONTENT_HEADER } from "../../../amqp/frames.ts";
import type { Frame } from "../../../amqp/framing/frame-stream.ts";
import { OperatorError } from "../../../platform/operator-error.ts";
import { ClientPool, inTurn } from "../client-pool.ts";
import type { LoadPlan } from "../plan.ts";
import { GROUP_HEADER, hasAppId } from "./message.ts";

/** If the tool is killed, the broker removes its queues once they have been unused for the run's length and this. */
const EXPIRY_MARGIN_SECONDS = 600;
const UNTIMED_RUN_SECONDS = 86_400;

/** The queues of a run: its own, under names that nobody else has, or the user's, which it never purges or deletes. */
export class LoadQueues {
  readonly names: readonly string[];
  /** Somebody else consumes too, so a message that does not arrive here need not be lost. */
  areShared = false;
  readonly #endpoints: readonly AmqpEndpoint[];
  readonly #plan: LoadPlan;
  readonly #prefix = `weir-perf-${randomUUID().slice(-12)}-`;
  readonly #own: string[] = [];

  constructor(endpoints: readonly AmqpEndpoint[], plan: LoadPlan) {
    const { queues } = plan;
    this.#endpoints = endpoints;
    this.#plan = plan;
    this.names = typeof queues === "number" ? Array.from({ length: queues }, (_, i) => `${this.#prefix}${i}`) : queues;
  }

  /** Declares through each node in turn, which spreads the queues and their leaders over a cluster. */
  async declare(nodes: readonly AmqpClient[]): Promise<void> {
    const { queues, queueType, warmupSeconds, seconds } = this.#plan;
    const settings: FieldTable = new Map([["x-queue-type", textField(queueType)]]);
    if (this.#plan.groups) settings.set("x-group-header", textField(GROUP_HEADER));
    if (this.#plan.deduplicationTtlMs !== undefined) {
      settings.set("x-message-deduplication", { type: "bool", value: true });
      settings.set("x-cache-ttl", { type: "signedint", value: this.#plan.deduplicationTtlMs });
    }
    if (typeof queues === "number") {
      const expirySeconds = Math.ceil(warmupSeconds + (seconds || UNTIMED_RUN_SECONDS) + EXPIRY_MARGIN_SECONDS);
      settings.set("x-expires", { type: "signedint", value: expirySeconds * 1000 });
    }
    for (const [index, name] of this.names.entries()) {
      const client = inTurn(nodes, index);
      if (typeof queues === "number") this.#own.push(name);
      else if (await this.#exists(client, name)) continue;
      await declareQueue(client, name, settings).catch((error: unknown) => {
        if (replyCode(error) !== undefined) this.#own.pop();
        throw error;
      });
    }
  }

  readyCount(): Promise<number> {
    return this.#onAnyNode(async (client) => {
      let count = 0;
      for (const name of this.names) count += (await declareQueue(client, name)).messageCount;
      return count;
    });
  }

  async remove(): Promise<void> {
    if (this.#own.length === 0) return;
    const flags = { ifUnused: false, ifEmpty: false, noWait: false };
    await this.#onAnyNode(async (client) => {
      for (const queue of this.#own) await client.call({ name: "queue.delete", queue, ...flags }, "queue.delete-ok");
    }).catch((error: unknown) => {
      throw new OperatorError(`the queues ${this.#prefix}* are left to expire: ${explain(error)}`);
    });
  }

  /** Refuses a queue that has messages which consumers should not get. */
  async #exists(client: AmqpClient, name: string): Promise<boolean> {
    const { producers, consumers } = this.#plan;
    try {
      const { consumerCount, messageCount } = await declareQueue(client, name);
      if (consumerCount > 0) this.areShared = true;
      if (messageCount === 0 || consumers === 0) return true;
    } catch (error) {
      if (replyCode(error) !== NOT_FOUND) throw error;
      await client.openChannel();
      return false;
    }
    // Even a message that is given back counts as delivered, so a run sees as few of them as it can.
    if (producers > 0) throw new OperatorError(`the queue ${name} is not empty; -x 0 drains what weir perf left there`);
    if (await beginsWithOthersMessage(client, name)) {
      throw new OperatorError(`the queue ${name} has messages that weir perf did not publish`);
    }
    return true;
  }

  /** Does the work on a new connection, since those of the run may be blocked or gone. */
  async #onAnyNode<Result>(work: (client: AmqpClient) => Promise<Result>): Promise<Result> {
    let failure: unknown;
    for (const endpoint of this.#endpoints) {
      // No handler is needed: a failure between two calls rejects the next call.
      const clients = new ClientPool(() => {});
      try {
        const client = await clients.open(endpoint);
        const result = await work(client);
        await client.close();
        return result;
      } catch (error) {
        failure = error;
      } finally {
        clients.abort();
      }
    }
    throw failure;
  }
}

/** Takes the first message, and gives it back by closing the channel. */
async function beginsWithOthersMessage(client: AmqpClient, queue: string): Promise<boolean> {
  let isOthers = false;
  client.receiver = {
    take({ type, bytes, start, end }: Frame): boolean {
      if (type === FRAME_CONTENT_HEADER) isOthers = !hasAppId(bytes, start, end);
      return false;
    },
    endOfRead: (): void => {},
  };
  client.send({ name: "basic.get", queue, noAck: false });
  // The reply to this comes after the whole message, or after word that there is none.
  await declareQueue(client, queue);
  await client.closeChannel();
  await client.openChannel();
  return isOthers;
}
