import { AmqpError } from "../../amqp/errors.ts";
import { asText, type FieldValue } from "../../amqp/field-table.ts";
import { exchangePlacementOf, placementOf } from "../../catalog/arguments/declare.ts";
import type { ChangeBinding, DeclareExchange, DeclareQueue } from "../../catalog/commands.ts";
import { checkOwner, requireExchange, requireQueue } from "../../catalog/lookups.ts";
import { describe, type ResourceKind, stripLineBreaks } from "../../catalog/names.ts";
import { type Access, ALTERNATE_EXCHANGE, type ExchangeRecord, type QueueRecord } from "../../catalog/records.ts";
import { checkNotHolding } from "../../catalog/routing/delayed.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { GONE, type OrGone, type QueueClient } from "../../groups/client/queue-client.ts";
import type { DeleteConditions } from "../../queue/questions.ts";
import type { Broker } from "../broker.ts";
import type { MessageCounters } from "../counters.ts";
import type { Actor } from "../events/event.ts";
import { recordQueueLoss } from "../events/queue-events.ts";
import type { Origin } from "../publish/router.ts";
import { ConnectionQuota } from "./connection-quota.ts";
import { checkPermits, checkPermitsTopic, type Principal } from "./principal.ts";

export type QueueRequest = Pick<DeclareQueue, "name" | "durable" | "autoDelete" | "arguments"> & {
  readonly exclusive: boolean;
  /** A durable queue is placed as if it had been declared on this node. */
  readonly member?: string;
  /** How the name begins that the broker makes up for a queue without one. */
  readonly namePrefix?: string;
};
export type ExchangeRequest = Omit<DeclareExchange, "kind" | "vhost">;
export type BindingRequest = Omit<ChangeBinding, "vhost" | "connectionId">;

const UNCONDITIONALLY: DeleteConditions = { ifUnused: false, ifEmpty: false };

/** Refuses a publish to an internal exchange, which no permission would allow. */
export class InternalExchange extends AmqpError {}

/** One user at work in one vhost, such as a connection: what it may ask for, and the exclusive queues it owns. */
export class Caller implements Origin {
  readonly broker: Broker;
  readonly quota: ConnectionQuota;
  readonly vhostName: string;
  /** Who this is in the record of events. */
  readonly actor: Actor;
  /** Those of its protocol. */
  messageCounters: MessageCounters;
  readonly #dispossessed: ((reason: AmqpError) => void) | undefined;
  readonly #id: string;
  readonly #owned = new Set<QueueClient>();
  #user: Principal;
  #renewalCount = 0;
  #hasLeft = false;

  /**
   * `dispossessed` is called when an exclusive queue is gone without its owner's doing. It should close the connection,
   * since clients declare such a queue again only when they reconnect.
   */
  constructor(
    broker: Broker,
    user: Principal,
    vhostName: string,
    actor: Actor,
    dispossessed?: (reason: AmqpError) => void,
  ) {
    this.#dispossessed = dispossessed;
    this.broker = broker;
    this.quota = new ConnectionQuota(broker.clusterCounts, user.name, vhostName);
    this.#user = user;
    this.vhostName = vhostName;
    this.actor = actor;
    this.messageCounters = broker.counters.messages.amqp091;
    this.#id = broker.generateName("");
  }

  get user(): Principal {
    return this.#user;
  }

  get accessVersion(): number {
    return this.broker.groups.catalog.version + this.#renewalCount;
  }

  get vhost(): Vhost {
    const vhost = this.broker.catalog.vhost(this.vhostName);
    if (!vhost) throw new AmqpError("NOT_ALLOWED", `vhost ${this.vhostName} not found`);
    return vhost;
  }

  /** Why the user may no longer be in its vhost, if so. */
  get exclusion(): string | undefined {
    const vhost = this.broker.catalog.vhost(this.vhostName);
    if (!vhost) return `vhost '${this.vhostName}' is deleted`;
    return this.#user.mayEnter(vhost) ? undefined : this.#entryRefusal().explanation;
  }

  checkMayEnter(): void {
    const { vhost, user } = this;
    if (user.hasExpired || !user.mayEnter(vhost)) throw this.#entryRefusal();
  }

  /** Takes on what a new secret grants the same user, or returns the refusal if that does not include the vhost. */
  renew(user: Principal): AmqpError | undefined {
    if (!user.mayEnter(this.vhost)) return this.#entryRefusal();
    this.#user = user;
    this.#renewalCount++;
    return undefined;
  }

  mayRead(queue: QueueClient): boolean {
    return this.#user.permits(this.vhost, "read", queue.record.name);
  }

  exchangeFor(name: string): ExchangeRecord {
    const { vhost } = this;
    this.#check("write", "exchange", name);
    const exchange = requireExchange(vhost, name);
    if (exchange.internal) {
      throw new InternalExchange("ACCESS_REFUSED", `cannot publish to internal ${describe("exchange", exchange)}`);
    }
    return exchange;
  }

  checkKeys(exchange: ExchangeRecord, keys: readonly string[]): void {
    checkPermitsTopic(this.#user, this.vhost, "write", exchange, keys);
  }

  /** The queue of that name, unless it is another's exclusive one. Looking at it takes no permission. */
  queue(name: string): QueueClient {
    const record = requireQueue(this.vhost, name);
    checkOwner(record, this.#id);
    return this.broker.groups.clientOf(record);
  }

  /** Does `work` that reads from a queue. If the queue is deleted meanwhile, its name is looked up again. */
  async withQueue<T>(name: string, work: (queue: QueueClient) => Promise<OrGone<T>>): Promise<T> {
    for (;;) {
      this.#check("read", "queue", name);
      const result = await work(this.queue(name));
      if (result !== GONE) return result;
    }
  }

  /** Returns the queue, and whether this declare made it. */
  async declareQueue(request: QueueRequest): Promise<OrGone<{ queue: QueueClient; isNew: boolean }>> {
    const { groups, settings, counters } = this.broker;
    const given = stripLineBreaks(request.name);
    const name = given || this.broker.generateName(request.namePrefix ?? "amq.gen-");
    this.#check("configure", "queue", name);
    if (!this.vhost.queues.has(name)) this.#checkOutlet("queue", name, request.arguments.get("x-dead-letter-exchange"));
    const traits = {
      durable: request.durable,
      autoDelete: request.autoDelete,
      owner: request.exclusive ? this.#id : undefined,
      arguments: request.arguments,
      defaultType: this.vhost.record.defaultQueueType ?? settings.default_queue_type,
    };
    const members = this.broker.placer.place(
      placementOf(traits, settings),
      request.durable ? request.member : undefined,
    );
    const declared = groups.change({
      ...traits,
      kind: "declare-queue",
      vhost: this.vhostName,
      name,
      serverNamed: given === "",
      members,
      boot: groups.identity.boot,
    });
    // If a node that was chosen for it has been forgotten meanwhile, the caller tries again.
    const isForgotten = (member: string): boolean =>
      member !== groups.identity.member && groups.catalog.forgotten.has(member);
    const outcome = await declared.catch((error: Error) =>
      error instanceof AmqpError && members.some(isForgotten) ? undefined : Promise.reject(error),
    );
    if (!outcome) return GONE;
    const { queue: record, createdQueues } = outcome;
    const queue = groups.queues.clients.get((record as QueueRecord).id);
    if (!queue) return GONE;
    const isNew = createdQueues.length > 0;
    counters.queuesDeclared++;
    if (request.exclusive && !this.#owned.has(queue)) this.#own(queue);
    return { queue, isNew };
  }

  /** Returns how many ready messages went with the queue. `before` runs first, if there is such a queue. */
  async deleteQueue(
    name: string,
    conditions: DeleteConditions,
    before: (queue: QueueClient) => Promise<void>,
  ): Promise<number> {
    this.#check("configure", "queue", stripLineBreaks(name));
    if (!this.vhost.queues.has(stripLineBreaks(name))) return 0;
    const queue = this.queue(stripLineBreaks(name));
    checkNotHolding(queue.record);
    await before(queue);
    return this.#delete(queue, conditions);
  }

  /** Deletes one of its exclusive queues, which takes no permission. */
  async deleteOwn(queue: QueueClient): Promise<void> {
    if (this.#owned.has(queue)) await this.#delete(queue, UNCONDITIONALLY, "its link was detached");
  }

  /** Returns how many ready messages it removed. `before` runs first. */
  purgeQueue(name: string, before: (queue: QueueClient) => Promise<void>): Promise<number> {
    return this.withQueue(name, async (queue) => {
      await before(queue);
      const messages = await queue.ask({ kind: "purge" });
      if (messages === GONE) return GONE;
      recordQueueLoss(this.broker.events, "queue.purged", { queue: queue.record, messages, by: this.actor });
      return messages;
    });
  }

  async declareExchange(request: ExchangeRequest): Promise<void> {
    const name = stripLineBreaks(request.name);
    this.#check("configure", "exchange", name);
    if (!this.vhost.exchanges.has(name)) this.#checkOutlet("exchange", name, request.arguments.get(ALTERNATE_EXCHANGE));
    const placement = exchangePlacementOf(request, this.broker.settings);
    const members = placement && this.broker.placer.place(placement);
    await this.broker.groups.change({ ...request, members, kind: "declare-exchange", vhost: this.vhostName });
  }

  async deleteExchange(name: string, ifUnused: boolean): Promise<void> {
    this.#check("configure", "exchange", stripLineBreaks(name));
    await this.broker.changes.apply({ kind: "delete-exchange", vhost: this.vhostName, name, ifUnused }, this.actor);
  }

  async changeBinding(request: BindingRequest): Promise<void> {
    const { vhost } = this;
    const sourceName = stripLineBreaks(request.source);
    this.#check("write", request.destinationKind, stripLineBreaks(request.destination));
    this.#check("read", "exchange", sourceName);
    const source = vhost.exchanges.get(sourceName);
    if (source) checkPermitsTopic(this.#user, vhost, "read", source, [request.routingKey]);
    await this.broker.groups.change({ ...request, vhost: this.vhostName, connectionId: this.#id });
  }

  /** Releases the caller's connection quota, and deletes its exclusive queues. */
  async leave(): Promise<void> {
    this.#hasLeft = true;
    this.quota.vacate();
    await Promise.all([...this.#owned].map((queue) => this.#delete(queue, UNCONDITIONALLY, "its connection closed")));
  }

  #check(access: Access, kind: ResourceKind, name: string): void {
    checkPermits(this.#user, this.vhost, access, kind, name);
  }

  #entryRefusal(): AmqpError {
    const { name, hasExpired } = this.#user;
    const why = hasExpired ? ": its token has expired" : "";
    return new AmqpError("NOT_ALLOWED", `access to vhost '${this.vhostName}' refused for user '${name}'${why}`);
  }

  /** A dead-letter or alternate exchange moves messages as a binding does, so naming one takes the same permissions. */
  #checkOutlet(kind: ResourceKind, name: string, outlet: FieldValue | undefined): void {
    const exchange = asText(outlet);
    if (exchange === undefined) return;
    this.#check("read", kind, name);
    this.#check("write", "exchange", exchange);
  }

  #own(queue: QueueClient): void {
    this.#owned.add(queue);
    const replica = this.broker.groups.queues.replicas.get(queue.record.id);
    void queue.gone().then(() => {
      this.#owned.delete(queue);
      // A queue that its owner deleted, or that expired, was sealed first. Only a forced deletion skips that.
      if (replica?.state.isSealed) return;
      const reason = `exclusive ${queue.label} was deleted, by force or while this node was out of touch`;
      this.#dispossessed?.(new AmqpError("CONNECTION_FORCED", reason));
    });
    if (this.#hasLeft) void this.leave();
  }

  async #delete(queue: QueueClient, conditions: DeleteConditions, reason?: string): Promise<number> {
    const { groups, events } = this.broker;
    const answer = await queue.ask({ kind: "seal", ...conditions });
    if (answer === "in-use") throw new AmqpError("PRECONDITION_FAILED", `${queue.label} in use`);
    if (answer === "not-empty") throw new AmqpError("PRECONDITION_FAILED", `${queue.label} not empty`);
    if (answer !== GONE) {
      recordQueueLoss(events, "queue.deleted", { queue: queue.record, messages: answer, by: this.actor, reason });
    }
    await queue.gone();
    await groups.peers.allApplied(groups.catalogVersion);
    return answer === GONE ? 0 : answer;
  }
}
