import { setTimeout as delay } from "node:timers/promises";
import type { AmqpEndpoint } from "../../amqp/client/endpoint.ts";
import { nodeClock } from "../../platform/clock.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { sum } from "../../primitives/sum.ts";
import { within } from "../../primitives/time-limit.ts";
import { Deferred } from "../client/deferred.ts";
import { ClientPool, inTurn } from "./client-pool.ts";
import { LoadConsumer } from "./load/consumer.ts";
import { LoadCounters, type LoadCounts } from "./load/counters.ts";
import { encodeBody } from "./load/message.ts";
import { LoadProducer } from "./load/producer.ts";
import { LoadQueues } from "./load/queues.ts";
import { type LoadSample, type Measurement, Meter } from "./meter.ts";
import type { LoadPlan } from "./plan.ts";

/** How many connections are opened at once: fewer than any listener's backlog holds. */
const CONNECTING_AT_ONCE = 32;
const POLL_MS = 20;
const INTERRUPTED_DRAIN_MS = 1000;
const CLOSE_TIMEOUT_MS = 2000;
const OTHERS_MESSAGE = "stopped at a message that weir perf did not publish, and left it in its queue";

export interface Summary extends Measurement, LoadCounts {
  readonly broker: string;
  readonly plan: LoadPlan;
  /** Taken by the broker, never delivered, and in no queue. Null if the run could not tell. */
  readonly lost: number | null;
  /** Neither delivered, nacked nor lost: in a queue, or on the way to or from it. */
  readonly pending: number;
  readonly interrupted: boolean;
  /** What ended the run early or kept it from cleaning up. */
  readonly failures: readonly string[];
}

export interface RunHooks {
  /** Ends the run early, with a summary. */
  readonly signal?: AbortSignal;
  /** Everything is connected. The load starts when this returns. */
  onReady?(broker: string): void | Promise<void>;
  onSample?(sample: LoadSample): void;
  /** Once a second, while messages are awaited after the producers have stopped. */
  onDraining?(outstanding: number): void;
}

/** Puts a plan's load on a broker. Rejects only if the load could not start. */
export function runLoad(endpoints: readonly AmqpEndpoint[], plan: LoadPlan, hooks: RunHooks = {}): Promise<Summary> {
  return new LoadRun(endpoints, plan, hooks).run();
}

class LoadRun {
  readonly #endpoints: readonly AmqpEndpoint[];
  readonly #plan: LoadPlan;
  readonly #hooks: RunHooks;
  readonly #counters: LoadCounters;
  readonly #queues: LoadQueues;
  readonly #clients = new ClientPool((error) => this.#fail(error));
  readonly #producers: LoadProducer[] = [];
  readonly #consumers: LoadConsumer[] = [];
  readonly #failures: string[] = [];
  #broker = "";
  #isClosing = false;

  constructor(endpoints: readonly AmqpEndpoint[], plan: LoadPlan, hooks: RunHooks) {
    this.#endpoints = endpoints;
    this.#plan = plan;
    this.#hooks = hooks;
    this.#counters = new LoadCounters(plan);
    this.#queues = new LoadQueues(endpoints, plan);
  }

  get #isInterrupted(): boolean {
    return this.#hooks.signal?.aborted ?? false;
  }

  get #outstanding(): number {
    return sum(this.#counters.records, ({ outstanding }) => outstanding);
  }

  async run(): Promise<Summary> {
    try {
      await this.#unlessInterrupted(this.#connect());
      await this.#hooks.onReady?.(this.#broker);
      return await this.#measure();
    } finally {
      this.#clients.abort();
      await this.#queues.remove().catch((error: OperatorError) => this.#failures.push(error.message));
    }
  }

  async #unlessInterrupted(work: Promise<void>): Promise<void> {
    const outcome = new Deferred();
    const giveUp = (): void => outcome.reject(new OperatorError("interrupted before the load began"));
    this.#hooks.signal?.addEventListener("abort", giveUp);
    work.then(outcome.resolve, outcome.reject);
    await outcome.promise.finally(() => this.#hooks.signal?.removeEventListener("abort", giveUp));
  }

  async #connect(): Promise<void> {
    const plan = this.#plan;
    const { names } = this.#queues;
    const nodes = await Promise.all(this.#endpoints.map((endpoint) => this.#clients.open(endpoint)));
    this.#broker = inTurn(nodes, 0).server;
    await this.#queues.declare(nodes);
    await Promise.all(nodes.map((node) => node.close()));
    const body = encodeBody(plan.sizeBytes, Math.min(...nodes.map(({ frameMaxBytes }) => frameMaxBytes)));
    await forEachIndex(plan.producers, async (index) => {
      const client = await this.#clients.open(inTurn(this.#endpoints, index));
      const producer = new LoadProducer(client, plan, this.#counters, { index, queue: inTurn(names, index), body });
      this.#producers.push(producer);
      await producer.prepare();
    });
    await forEachIndex(plan.consumers, async (index) => {
      const client = await this.#clients.open(inTurn(this.#endpoints, index));
      const consumer = new LoadConsumer(client, plan, this.#counters, () =>
        this.#fail(new OperatorError(OTHERS_MESSAGE)),
      );
      this.#consumers.push(consumer);
      const stride = Math.min(plan.consumers, names.length);
      await consumer.subscribe(names.filter((_, queue) => queue % stride === index % stride));
    });
  }

  async #measure(): Promise<Summary> {
    const { warmupSeconds, seconds } = this.#plan;
    const meter = new Meter(this.#counters);
    for (const producer of this.#producers) producer.start();
    await this.#sampleFor(warmupSeconds, meter, true);
    await this.#sampleFor(seconds || Number.POSITIVE_INFINITY, meter, false);
    // A fixed number of messages is timed to the last arrival, and not to the last write.
    if (!this.#hasSentAll()) meter.stop(performance.now());
    for (const producer of this.#producers) producer.stop();
    for (const producer of this.#producers) producer.finish().catch((error: OperatorError) => this.#fail(error));
    const endedInSilence = await this.#drain();
    meter.stop(this.#counters.progressAtMs || performance.now());
    const silentSinceMs = this.#counters.progressAtMs;
    const missing = endedInSilence ? await this.#countMissing() : 0;
    await this.#closeConsumers();
    // If the broker has spoken again meanwhile, it had only stalled.
    const lost = this.#counters.progressAtMs === silentSinceMs ? missing : 0;
    const pending = this.#outstanding - lost;
    return {
      broker: this.#broker,
      plan: this.#plan,
      ...this.#counters.counts,
      lost: lost === 0 && pending > 0 ? null : lost,
      pending,
      interrupted: this.#isInterrupted,
      failures: this.#failures,
      ...meter.measurement(),
    };
  }

  async #sampleFor(seconds: number, meter: Meter, isWarmup: boolean): Promise<void> {
    const startMs = performance.now();
    const endMs = startMs + seconds * 1000;
    while (performance.now() < endMs) {
      // Samples end on whole seconds. The last takes in a remainder under half a second, whose own rate would mean little.
      const wholeSecondMs = startMs + 1000 * (Math.round((performance.now() - startMs) / 1000) + 1);
      const sampleMs = endMs - wholeSecondMs < 500 ? endMs : wholeSecondMs;
      while (performance.now() < sampleMs) {
        if (this.#isInterrupted || this.#failures.length > 0 || this.#hasSentAll()) return;
        await delay(Math.max(1, Math.min(POLL_MS, sampleMs - performance.now())));
      }
      const sample = meter.sample(isWarmup, this.#clients.blockedCount);
      this.#hooks.onSample?.(sample);
    }
  }

  #hasSentAll(): boolean {
    return this.#plan.messages > 0 && this.#producers.every(({ hasSentAll }) => hasSentAll);
  }

  /** Waits for what is outstanding. Returns whether it stopped because nothing came any more. */
  async #drain(): Promise<boolean> {
    const { drainSeconds, lossTimeoutSeconds, consumers } = this.#plan;
    const counters = this.#counters;
    const startMs = performance.now();
    let reportedMs = startMs;
    while (this.#failures.length === 0) {
      if (counters.records.every(({ isAllRead }) => isAllRead) && (consumers === 0 || this.#outstanding === 0)) break;
      const nowMs = performance.now();
      if (this.#isInterrupted && nowMs > startMs + INTERRUPTED_DRAIN_MS) break;
      if (counters.progressAtMs > startMs + drainSeconds * 1000) break;
      if (nowMs > Math.max(startMs, counters.progressAtMs) + lossTimeoutSeconds * 1000) return true;
      if (nowMs >= reportedMs + 1000) {
        reportedMs = nowMs;
        this.#hooks.onDraining?.(this.#outstanding);
      }
      await delay(POLL_MS);
    }
    return false;
  }

  /** How many more messages the broker owes than its queues hold. */
  async #countMissing(): Promise<number> {
    if (this.#plan.consumers === 0 || this.#queues.areShared) return 0;
    try {
      const ready = await this.#queues.readyCount();
      return Math.max(0, sum(this.#counters.records, ({ owed }) => owed) - ready);
    } catch (error) {
      this.#fail(error as OperatorError);
      return 0;
    }
  }

  async #closeConsumers(): Promise<void> {
    this.#isClosing = true;
    const closed = Promise.allSettled(this.#consumers.map((consumer) => consumer.finish()));
    await within(nodeClock, CLOSE_TIMEOUT_MS, closed);
  }

  /** One failure causes many more, so only the first is reported. */
  #fail(error: OperatorError): void {
    if (!this.#isClosing && this.#failures.length === 0) this.#failures.push(error.message);
  }
}

async function forEachIndex(count: number, work: (index: number) => Promise<void>): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: CONNECTING_AT_ONCE }, worker));
}
