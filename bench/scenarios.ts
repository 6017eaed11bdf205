import { DEFAULT_PLAN, type LoadPlan } from "../src/cli/perf/plan.ts";

export interface Scenario {
  readonly name: string;
  readonly nodes: number;
  readonly plan: LoadPlan;
  readonly hasBystander: boolean;
}

/** A backlog is not waited for: it would take a slow broker minutes. */
const QUORUM: LoadPlan = {
  ...DEFAULT_PLAN,
  queueType: "quorum",
  persistent: true,
  warmupSeconds: 2,
  seconds: 4,
  drainSeconds: 0.1,
};

function scenario(name: string, changes: Partial<LoadPlan>, { nodes = 1, hasBystander = false } = {}): Scenario {
  return { name, nodes, plan: { ...QUORUM, ...changes }, hasBystander };
}

/** The storm is the last on one node, so that its aftermath slows no other. */
export const SCENARIOS: readonly Scenario[] = [
  scenario("quorum", {}),
  scenario("quorum-3", {}, { nodes: 3 }),
  scenario("groups", { groups: 1000 }),
  // RabbitMQ ignores the keys and the arguments. What this one is to be compared with is Weir's own `quorum`.
  scenario("deduplication", { deduplicationTtlMs: 60_000 }),
  scenario("classic", { queueType: "classic" }),
  scenario("tiny", {
    queueType: "classic",
    sizeBytes: 16,
    persistent: false,
    confirmStrategy: "none",
    ackEvery: 0,
    prefetch: 0,
  }),
  scenario("lockstep", { confirmStrategy: "single", prefetch: 1 }),
  scenario("prefetch1", { prefetch: 1 }),
  scenario("web", {
    producers: 200,
    consumers: 100,
    queues: 20,
    confirmStrategy: "single",
    prefetch: 10,
    warmupSeconds: 3,
  }),
  scenario("large", { sizeBytes: 2 ** 20, inFlight: 16, prefetch: 16 }),
  scenario(
    "fleet",
    { producers: 500, consumers: 500, queues: 100, inFlight: 12, prefetch: 60 },
    { hasBystander: true },
  ),
  scenario(
    "storm",
    {
      producers: 1000,
      consumers: 1000,
      queues: 200,
      confirmStrategy: "none",
      prefetch: 100,
      warmupSeconds: 5,
      seconds: 10,
    },
    { hasBystander: true },
  ),
];

/** A well-behaved client beside the load, with a queue of its own. Its late messages are waited for. */
export const BYSTANDER: LoadPlan = {
  ...QUORUM,
  sizeBytes: 100,
  rate: 20,
  prefetch: 10,
  drainSeconds: 10,
  lossTimeoutSeconds: 10,
};

/** What each run for the tuning page changes one thing of. */
export const TUNING: LoadPlan = { ...QUORUM, warmupSeconds: 0.5, seconds: 1.5 };

export const STRATEGIES = ["single", "window", "pipelined"] as const;
