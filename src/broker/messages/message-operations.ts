import { refusal } from "../../amqp/errors.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { Caller } from "../access/caller.ts";
import type { Broker } from "../broker.ts";
import { MessageJob } from "./job.ts";
import type { JobOrder } from "./job-order.ts";
import { callLeader, serveAsLeader } from "./leader-calls.ts";
import { SEARCH, type SearchRequest, type SearchResult, search } from "./search.ts";
import { TRANSFER, Transfer } from "./transfer.ts";

/** Each running job may have a round of messages in memory. */
const MAX_RUNNING_JOBS = 8;
const MAX_ENDED_JOBS = 100;
const END_EVENTS = {
  move: "messages.moved",
  copy: "messages.copied",
  delete: "messages.deleted",
  release: "messages.released",
} as const;

/** Searches queues, and runs the jobs that move, copy and delete their messages. Jobs are kept in memory only. */
export class MessageOperations {
  readonly #broker: Broker;
  /** By id, oldest first. */
  readonly #jobs = new Map<string, MessageJob>();

  constructor(broker: Broker) {
    const { groups, clock } = broker;
    this.#broker = broker;
    serveAsLeader(groups, SEARCH, (browser, request) => search(browser, request, clock));
    serveAsLeader(groups, TRANSFER, (browser, request) => new Transfer(broker, browser, request).run());
  }

  /** Those that were started on this node. */
  get jobs(): MessageJob[] {
    return [...this.#jobs.values()];
  }

  /** One step of a search. Resolves to undefined if no leader answers, as during an election. */
  async search(queue: QueueClient, request: SearchRequest): Promise<SearchResult | undefined> {
    return (await callLeader(this.#broker.groups, queue, SEARCH, request)) ?? undefined;
  }

  start(caller: Caller, order: JobOrder): MessageJob {
    const ended = this.jobs.filter(({ isRunning }) => !isRunning);
    if (this.#jobs.size - ended.length >= MAX_RUNNING_JOBS) {
      throw refusal(`this node runs ${MAX_RUNNING_JOBS} message jobs already: wait for one, or cancel it`);
    }
    const job = new MessageJob(caller, order);
    for (const { id } of ended.slice(0, -MAX_ENDED_JOBS)) this.#jobs.delete(id);
    this.#jobs.set(job.id, job);
    if (!order.isDryRun) void recordJob(caller, job);
    return job;
  }

  /** Lets each job complete the round that is under way, so that a clean stop leaves no message in two queues. */
  async stop(): Promise<void> {
    for (const job of this.jobs) job.cancel();
    await Promise.all(this.jobs.map(({ ended }) => ended));
  }
}

/**
 * The start has an event of its own, since a job that ends with its node records no end. The filter is left out, since
 * the text that was searched for may be a secret.
 */
async function recordJob({ broker: { events }, actor }: Caller, job: MessageJob): Promise<void> {
  const { id, vhost, queue, action, to, to_origin } = job.status;
  const facts = { by: actor, vhost, subject: queue };
  const order = { job: id, to: to ?? undefined, to_origin: to_origin || undefined };
  events.record("messages.job_started", { ...facts, details: { ...order, action } });
  await job.ended;
  const { processed, state, reason } = job.status;
  events.record(END_EVENTS[action], {
    ...facts,
    details: { ...order, messages: processed, state, reason: reason ?? undefined },
  });
}
