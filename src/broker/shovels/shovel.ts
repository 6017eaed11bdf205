import type { AmqpClient } from "../../amqp/client/client.ts";
import { type ClientMessage, MessageChannel, type ReceivedMessage } from "../../amqp/client/message-channel.ts";
import { DEFAULT_EXCHANGE } from "../../catalog/names.ts";
import type { ShovelRecord } from "../../catalog/records.ts";
import type { Clock } from "../../platform/clock.ts";
import { Signal } from "../../primitives/signal.ts";
import { within } from "../../primitives/time-limit.ts";
import type { Settings } from "../../settings/schema.ts";
import type { EventRecorder } from "../events/event-recorder.ts";
import { declareDestination, declareSource } from "./declarations.ts";
import { type EndConnection, ShovelEnd } from "./end.ts";
import type { ShovelEndpoints } from "./endpoint.ts";
import { MessageForwarder } from "./forwarder.ts";
import { ADDRESS_KEYS, missingPasswordIn, readParameters, type ShovelParameters } from "./parameters.ts";
import { forwardedContent, type PropertyChanges } from "./properties.ts";
import { isOwnNode } from "./uri.ts";

/** A shovel stops reading its source when it holds this much, or when it holds anything and all together hold that. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;
const MAX_HELD_BYTES_PER_NODE = 16 * 1024 * 1024;
/** About what the objects for one held message take. */
const MESSAGE_OVERHEAD_BYTES = 512;
const MIN_RECONNECT_DELAY_MS = 100;
/** How long a stop waits for the last confirms. What is not confirmed by then may arrive twice. */
const DRAIN_TIMEOUT_MS = 2000;
/** A shovel whose destination has confirmed nothing for this long is shown as held back. */
const FLOW_AFTER_MS = 1000;

/** What the shovels of one node share. */
export interface ShovelContext {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly events: EventRecorder;
  readonly endpoints: ShovelEndpoints;
  /** The size of all the messages that they hold. */
  heldBytes: number;
  /** The shovel has moved as many messages as its `src-delete-after` asks for, and has stopped. */
  finished(record: ShovelRecord): void;
}

/** It goes between nodes as JSON. */
export interface ShovelProgress {
  readonly state: "starting" | "running" | "flow" | "terminated";
  readonly reason?: string;
  /** When it entered the state, by the wall clock. */
  readonly sinceMs: number;
  readonly forwarded: number;
  readonly pending: number;
  /** Undefined if there is no end to it, or none is known yet. */
  readonly remaining?: number;
  readonly sourceUri?: string;
  readonly destinationUri?: string;
}

interface HeldMessage extends ClientMessage {
  /** The connection that delivered it. Only there does its tag mean anything. */
  readonly source: { readonly client: AmqpClient; readonly channel: MessageChannel };
  readonly deliveryTag: number;
  readonly sizeBytes: number;
  isAcked: boolean;
}

/**
 * One run of one shovel: it consumes from the source, publishes to the destination, and acks a message at the source
 * when the destination has confirmed it. So after a failure a message may arrive twice, but is never lost.
 *
 * The two ends reconnect independently. The source is connected only when the destination is, and when nothing is held
 * from its last connection. An outage of the destination therefore returns a message to the source at most once, and
 * cannot use up the delivery limit of a quorum queue.
 */
export class Shovel {
  readonly record: ShovelRecord;
  readonly #context: ShovelContext;
  readonly #parameters: ShovelParameters;
  readonly #ownQueue: string | undefined;
  readonly #source: ShovelEnd;
  readonly #destination: ShovelEnd;
  readonly #forwarder: MessageForwarder<HeldMessage>;
  readonly #changed = new Signal();
  #heldBytes = 0;
  #forwardedCount = 0;
  /** How many more to move. Undefined until `queue-length` has been looked up. */
  #remaining: number | undefined;
  /** When a message was last confirmed, or taken while none was held. */
  #progressedAtMs = 0;
  #state: Pick<ShovelProgress, "state" | "reason" | "sinceMs">;
  #stopped: Promise<void> | undefined;

  /** `ownQueue` is from `ownQueueOf`. */
  constructor(record: ShovelRecord, ownQueue: string | undefined, context: ShovelContext) {
    const { clock, endpoints } = context;
    const parameters = readParameters(record.value);
    const { "src-delete-after": deleteAfter } = parameters;
    const shared = { clock, endpoints, connectionName: `Shovel ${record.name}` };
    this.record = record;
    this.#context = context;
    this.#parameters = parameters;
    this.#ownQueue = ownQueue;
    this.#source = new ShovelEnd({
      ...shared,
      uris: parameters["src-uri"],
      prepare: (connection) => this.#consume(connection),
    });
    this.#destination = new ShovelEnd({
      ...shared,
      uris: parameters["dest-uri"],
      prepare: (connection) => this.#prepareToPublish(connection),
    });
    this.#forwarder = new MessageForwarder(clock, { confirmed: (message) => this.#confirmed(message) });
    if (deleteAfter !== "queue-length") this.#remaining = deleteAfter === "never" ? Infinity : deleteAfter;
    this.#state = { state: "starting", sinceMs: clock.wallMs() };
  }

  get progress(): ShovelProgress {
    return {
      ...this.#state,
      ...(this.#state.state === "running" && this.#heldBack()),
      forwarded: this.#forwardedCount,
      pending: this.#forwarder.heldCount,
      remaining: this.#remaining === Infinity ? undefined : this.#remaining,
      sourceUri: this.#source.uri.shown,
      destinationUri: this.#destination.uri.shown,
    };
  }

  start(): void {
    const missingPassword = missingPasswordIn(this.record.value);
    if (missingPassword) this.#giveUp(missingPassword);
    void this.#keepConnected(this.#destination, () => true);
    void this.#keepConnected(this.#source, () => this.#destination.isConnected && this.#forwarder.heldCount === 0);
  }

  /** Takes a few seconds at most. `deletesOwnQueue` is for a shovel that will not run again with this source. */
  stop(deletesOwnQueue: boolean = false): Promise<void> {
    this.#stopped ??= this.#close(deletesOwnQueue ? this.#ownQueue : undefined);
    this.#changed.notify();
    return this.#stopped;
  }

  /** Stops without waiting for what is on its way. */
  abort(): void {
    this.#stopped ??= Promise.resolve();
    for (const end of [this.#source, this.#destination]) end.abort();
  }

  async #keepConnected(end: ShovelEnd, mayConnect: () => boolean): Promise<void> {
    const { clock } = this.#context;
    const delayMs = this.#parameters["reconnect-delay"] * 1000;
    for (;;) {
      await this.#changed.until(() => !!this.#stopped || mayConnect());
      if (this.#stopped) return;
      await end.serve(() => this.#review());
      if (end === this.#destination) this.#forwarder.detach();
      this.#review();
      if (delayMs === 0) void this.stop();
      let isDue = false;
      const timer = clock.after(Math.max(delayMs, MIN_RECONNECT_DELAY_MS), () => {
        isDue = true;
        this.#changed.notify();
      });
      await this.#changed.until(() => !!this.#stopped || isDue);
      timer.cancel();
    }
  }

  async #prepareToPublish({ client, fail }: EndConnection): Promise<void> {
    const { "dest-queue": queue, "ack-mode": ackMode } = this.#parameters;
    await declareDestination(client, this.#parameters);
    const channel = new MessageChannel(client, fail);
    // Messages for a queue are mandatory, since the broker would confirm and drop them once the queue was deleted.
    channel.onReturn = (): void => fail({ reason: `the queue '${queue}' was deleted` });
    await channel.selectConfirms();
    this.#forwarder.attach((message, answered) => {
      if (client.hasEnded) return;
      channel.publish(message, queue !== undefined, answered);
      if (ackMode !== "on-confirm") this.#acknowledge(message);
    });
  }

  async #consume({ client, fail }: EndConnection): Promise<void> {
    const { "src-consumer-name": consumerTag, "src-consumer-args": table, "src-queue": given } = this.#parameters;
    const queue = this.#ownQueue ?? (given as string);
    const readyCount = await declareSource(client, this.#parameters, queue);
    this.#remaining ??= readyCount;
    // Whatever comes beyond this many is left unacknowledged, and goes back to the source.
    let wantedCount = this.#remaining;
    if (wantedCount === 0) return;
    const source = { client, channel: new MessageChannel(client, fail) };
    await source.channel.consume(queue, Math.min(this.#parameters["src-prefetch-count"], wantedCount), {
      consumerTag,
      arguments: table,
      announced: (bodyBytes) => this.#checkSize(bodyBytes, fail),
      delivered: (delivery) => {
        if (!this.#stopped && wantedCount-- > 0) this.#take(source, delivery);
      },
      cancelled: () => fail({ reason: `the queue '${queue}' was deleted or is unavailable` }),
    });
  }

  get #isFull(): boolean {
    return (
      this.#heldBytes >= MAX_HELD_BYTES || (this.#heldBytes > 0 && this.#context.heldBytes >= MAX_HELD_BYTES_PER_NODE)
    );
  }

  /** Trying again would only use up the message's delivery limit, so the shovel waits for the operator. */
  #checkSize(bodyBytes: number, fail: EndConnection["fail"]): void {
    const maxBytes = this.#context.settings.max_message_size;
    if (bodyBytes <= maxBytes) return;
    const reason = `source: a message of ${bodyBytes} bytes is above max_message_size (${maxBytes}); remove it, and restart the shovel`;
    this.#giveUp(reason);
    fail({ reason });
  }

  #take(source: HeldMessage["source"], delivery: ReceivedMessage): void {
    const own = { source: isOwnNode(this.#source.uri), destination: this.#parameters["dest-uri"].every(isOwnNode) };
    const { properties, body } = forwardedContent(delivery, this.#propertyChanges(), own);
    const { "dest-queue": queue, "dest-exchange": exchange, "dest-exchange-key": key } = this.#parameters;
    const message: HeldMessage = {
      exchange: queue === undefined ? (exchange ?? delivery.exchange) : DEFAULT_EXCHANGE,
      routingKey: queue ?? key ?? delivery.routingKey,
      properties,
      body,
      source,
      deliveryTag: delivery.deliveryTag,
      sizeBytes: properties.length + body.length + MESSAGE_OVERHEAD_BYTES,
      isAcked: false,
    };
    if (this.#forwarder.heldCount === 0) this.#progressedAtMs = this.#context.clock.nowMs();
    this.#addHeldBytes(message.sizeBytes);
    this.#forwarder.add(message);
    // TCP then slows the source. Its prefetch cannot do that, since it counts messages and not bytes.
    if (this.#isFull) source.client.pause();
  }

  #propertyChanges(): PropertyChanges {
    const { clock, settings } = this.#context;
    const parameters = this.#parameters;
    const overrides = parameters["dest-publish-properties"];
    return {
      isForOneQueue: parameters["dest-queue"] !== undefined,
      timestampSeconds: parameters["dest-add-timestamp-header"] ? Math.floor(clock.wallMs() / 1000) : undefined,
      overrides: Object.keys(overrides).length > 0 ? overrides : undefined,
      hop: parameters["dest-add-forward-headers"]
        ? {
            "shovelled-by": settings.cluster_name,
            "shovel-type": "dynamic",
            "shovel-name": this.record.name,
            "shovel-vhost": this.record.vhost,
            "src-uri": this.#source.uri.shown,
            "dest-uri": this.#destination.uri.shown,
            ...Object.fromEntries(ADDRESS_KEYS.map((key) => [key, parameters[key]])),
          }
        : undefined,
    };
  }

  #confirmed(message: HeldMessage): void {
    this.#acknowledge(message);
    this.#forwardedCount++;
    this.#progressedAtMs = this.#context.clock.nowMs();
    this.#addHeldBytes(-message.sizeBytes);
    if (!this.#isFull) message.source.client.resume();
    if (this.#forwarder.heldCount === 0) this.#review();
  }

  /** If its connection has ended, the source has taken the message back, and will deliver it again. */
  #acknowledge(message: HeldMessage): void {
    if (message.isAcked || message.source.client.hasEnded) return;
    message.isAcked = true;
    message.source.channel.ack(message);
    (this.#remaining as number)--;
  }

  #addHeldBytes(bytes: number): void {
    this.#heldBytes += bytes;
    this.#context.heldBytes += bytes;
  }

  /** Runs whenever an end has connected or failed, or the last held message is confirmed. */
  #review(): void {
    this.#changed.notify();
    if (this.#stopped) return;
    const failed = [this.#destination, this.#source].find(({ failure }) => failure !== undefined);
    if (this.#remaining === 0 && this.#forwarder.heldCount === 0) {
      void this.stop(true).then(() => this.#context.finished(this.record));
    } else if (failed) {
      const side = failed === this.#source ? "source" : "destination";
      this.#enter("terminated", `${side} ${failed.uri.shown}: ${failed.failure}`);
    } else this.#enter(this.#source.isConnected ? "running" : "starting");
  }

  #giveUp(reason: string): void {
    this.#enter("terminated", reason);
    void this.stop();
  }

  #enter(state: ShovelProgress["state"], reason?: string): void {
    if (state === this.#state.state && reason === this.#state.reason) return;
    const { clock, events } = this.#context;
    const facts = { vhost: this.record.vhost, subject: this.record.name, isRoutine: true };
    this.#state = { state, reason, sinceMs: clock.wallMs() };
    if (state === "terminated") events.record("shovel.failed", { ...facts, details: { reason } });
    if (state === "running") events.record("shovel.running", facts);
  }

  #heldBack(): Partial<ShovelProgress> | undefined {
    const { clock } = this.#context;
    const waitedMs = this.#forwarder.heldCount > 0 ? clock.nowMs() - this.#progressedAtMs : 0;
    const { blockedBy } = this.#destination;
    const flow = (reason: string): Partial<ShovelProgress> => ({
      state: "flow",
      reason,
      sinceMs: clock.wallMs() - waitedMs,
    });
    if (blockedBy !== undefined) return flow(`the destination blocks publishers: ${blockedBy}`);
    if (this.#forwarder.isRejected) return flow("the destination rejects messages, as it does when a queue is full");
    return waitedMs > FLOW_AFTER_MS ? flow("the destination is slow to confirm") : undefined;
  }

  async #close(queue: string | undefined): Promise<void> {
    const isDrained = (): boolean => !this.#destination.isConnected || !this.#forwarder.isBusy;
    await within(this.#context.clock, DRAIN_TIMEOUT_MS, this.#changed.until(isDrained));
    this.#forwarder.detach();
    this.#forwarder.forgetAll();
    this.#addHeldBytes(-this.#heldBytes);
    const deleteQueue = (client: AmqpClient): Promise<unknown> =>
      client.call(
        { name: "queue.delete", queue: queue as string, ifUnused: false, ifEmpty: false, noWait: false },
        "queue.delete-ok",
      );
    await Promise.all([this.#source.close(queue === undefined ? undefined : deleteQueue), this.#destination.close()]);
  }
}
