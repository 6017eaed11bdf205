import { AmqpError } from "../amqp/errors.ts";
import type { ChangeBinding, DeclareExchange, DeclareQueue } from "../catalog/commands.ts";
import { checkOwner, requireQueue } from "../catalog/lookups.ts";
import { stripLineBreaks } from "../catalog/names.ts";
import { placementOf } from "../catalog/queue-arguments.ts";
import type { QueueRecord, UserRecord } from "../catalog/records.ts";
import type { Vhost } from "../catalog/topology.ts";
import { GONE, type OrGone, type QueueClient } from "../groups/queue-client.ts";
import type { DeleteConditions } from "../queue/leader.ts";
import type { Broker } from "./broker.ts";

export type QueueRequest = Pick<DeclareQueue, "name" | "durable" | "autoDelete" | "arguments"> & {
  readonly exclusive: boolean;
};
export type ExchangeRequest = Omit<DeclareExchange, "kind" | "vhost">;
export type BindingRequest = Omit<ChangeBinding, "vhost" | "connectionId">;

const UNCONDITIONALLY: DeleteConditions = { ifUnused: false, ifEmpty: false };

/** One user at work in one vhost, such as a connection: what it may ask for, and the exclusive queues it owns. */
export class Caller {
  readonly broker: Broker;
  readonly user: UserRecord;
  readonly #vhostName: string;
  readonly #id: string;
  readonly #owned = new Set<QueueClient>();
  #hasLeft = false;

  constructor(broker: Broker, user: UserRecord, vhostName: string) {
    this.broker = broker;
    this.user = user;
    this.#vhostName = vhostName;
    this.#id = broker.generateName("");
  }

  get vhost(): Vhost {
    const vhost = this.broker.catalog.vhost(this.#vhostName);
    if (!vhost) throw new AmqpError("NOT_ALLOWED", `vhost ${this.#vhostName} not found`);
    return vhost;
  }

  /** The queue of that name, if this caller may use it. */
  queue(name: string): QueueClient {
    const record = requireQueue(this.vhost, name);
    checkOwner(record, this.#id);
    return this.broker.groups.clientOf(record);
  }

  /** Does `work` on a queue. If the queue is deleted meanwhile, its name is looked up again. */
  async withQueue<T>(name: string, work: (queue: QueueClient) => Promise<OrGone<T>>): Promise<T> {
    for (;;) {
      const result = await work(this.queue(name));
      if (result !== GONE) return result;
    }
  }

  /** Answers the queue, and whether this declare made it. */
  async declareQueue(request: QueueRequest): Promise<OrGone<{ queue: QueueClient; isNew: boolean }>> {
    const { groups, options, counters } = this.broker;
    const name = stripLineBreaks(request.name);
    const traits = {
      durable: request.durable,
      autoDelete: request.autoDelete,
      owner: request.exclusive ? this.#id : undefined,
      arguments: request.arguments,
      defaultType: options.settings.default_queue_type,
    };
    const { queue: record, createdQueues } = await groups.change({
      ...traits,
      kind: "declare-queue",
      vhost: this.#vhostName,
      name: name || this.broker.generateName("amq.gen-"),
      serverNamed: name === "",
      members: this.broker.placer.place(placementOf(traits, options.settings.queue_leader_locator)),
      boot: groups.identity.boot,
    });
    const queue = groups.queues.clients.get((record as QueueRecord).id);
    if (!queue) return GONE;
    const isNew = createdQueues.length > 0;
    counters.queuesDeclared++;
    if (isNew) this.broker.warnOfIdleArguments(queue.record);
    if (request.exclusive && !this.#owned.has(queue)) this.#own(queue);
    return { queue, isNew };
  }

  /** Answers how many ready messages went with the queue. `before` runs first, if there is such a queue. */
  async deleteQueue(
    name: string,
    conditions: DeleteConditions,
    before: (queue: QueueClient) => Promise<void>,
  ): Promise<number> {
    if (!this.vhost.queues.has(stripLineBreaks(name))) return 0;
    const queue = this.queue(stripLineBreaks(name));
    await before(queue);
    return deleteQueue(queue, conditions);
  }

  async declareExchange(request: ExchangeRequest): Promise<void> {
    await this.broker.groups.change({ ...request, kind: "declare-exchange", vhost: this.#vhostName });
  }

  async deleteExchange(name: string, ifUnused: boolean): Promise<void> {
    await this.broker.groups.change({ kind: "delete-exchange", vhost: this.#vhostName, name, ifUnused });
  }

  async changeBinding(request: BindingRequest): Promise<void> {
    await this.broker.groups.change({ ...request, vhost: this.#vhostName, connectionId: this.#id });
  }

  /** Deletes the caller's exclusive queues. */
  async leave(): Promise<void> {
    this.#hasLeft = true;
    await Promise.all([...this.#owned].map((queue) => deleteQueue(queue, UNCONDITIONALLY)));
  }

  #own(queue: QueueClient): void {
    this.#owned.add(queue);
    void queue.gone().then(() => this.#owned.delete(queue));
    if (this.#hasLeft) void this.leave();
  }
}

async function deleteQueue(queue: QueueClient, conditions: DeleteConditions): Promise<number> {
  const answer = await queue.ask({ kind: "seal", ...conditions });
  if (answer === "in-use") throw new AmqpError("PRECONDITION_FAILED", `${queue.label} in use`);
  if (answer === "not-empty") throw new AmqpError("PRECONDITION_FAILED", `${queue.label} not empty`);
  await queue.gone();
  return answer === GONE ? 0 : answer;
}
