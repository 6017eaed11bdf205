// Finds out what holds each publisher, such as the slow disk behind a queue, and says so in a sentence. No I/O.

import { HELD_BY_BUDGET, HELD_BY_FAN_OUT, REVIEW_PERIOD_MS } from "../../flow/budget.ts";
import { HELD_BY_LARGE_MESSAGES } from "../../flow/pools/reservations.ts";
import { HELD_BY_STAGING } from "../../flow/pools/staging-pool.ts";
import { isMajority, majorityOf } from "../../primitives/majority.ts";
import { sum } from "../../primitives/sum.ts";
import { behaviourOf, type QueueType } from "../../queue/types.ts";
import type { Bottleneck, FindingCause, FlowFinding, FlowNode, FlowQueue, FlowState } from "./body.ts";
import { explainBacklog, explainConsumer, explainLoop } from "./consumer-findings.ts";
import { counted, duration, size } from "./figures.ts";
import type { HeldGroup, RequeueLoop } from "./observation.ts";
import type { QueueSymptom } from "./queue-symptoms.ts";
import { topRanked } from "./ranking.ts";
import { finding, queueName } from "./wording.ts";

/** A sync or a round trip that takes this long explains a hold. */
const SLOW_MS = 20;
/** A sync that takes this long is a finding even if no gate holds anyone, since publishers wait for their confirms. */
const STALLED_MS = REVIEW_PERIOD_MS;
/** With this many publishers, flushes are large and the event loop is late: a slow sync is then an effect, not a cause. */
const STORM_PUBLISHERS = 8;

/** From the least grave of these to the gravest. Any other cause ranks below them all. */
const GRAVEST: readonly FindingCause[] = ["no_majority", "disk_alarm", "memory_alarm", "cut_off"];

/** Why a queue is slow to take messages. */
interface Obstacle {
  readonly cause: FindingCause;
  readonly why: string;
  readonly bottleneck: Bottleneck;
}

/** What the nodes have found, beyond what the reply shows. */
export interface Evidence {
  readonly heldGroups: readonly HeldGroup[];
  readonly loops: readonly RequeueLoop[];
  /** By queue id. */
  readonly symptoms: ReadonlyMap<number, QueueSymptom>;
}

/** Returns the findings, the gravest first. */
export function diagnose(flow: FlowState, { heldGroups, loops, symptoms }: Evidence): FlowFinding[] {
  const ofHeld = heldGroups.flatMap((group) => explainHeld(flow, group) ?? []);
  const ofClients = [...loops.map(explainLoop), ...flow.consumers.map(explainConsumer)];
  const ofQueues = flow.queues.flatMap((queue) => {
    const symptom = symptoms.get(queue.id);
    return explainOutage(flow, queue) ?? (symptom && explainBacklog(queue, symptom)) ?? [];
  });
  const ofNodes = flow.nodes.flatMap((node) => explainNode(flow, node, heldGroups));
  const isExplained = ({ cause, bottleneck: { id } }: FlowFinding): boolean =>
    ofHeld.some((told) => told.cause === cause && told.bottleneck.id === id) ||
    // A higher prefetch or more credit would be the wrong advice for a consumer that is stuck.
    ((cause === "consumer_prefetch" || cause === "consumer_credit") &&
      ofClients.some((told) => told.bottleneck.id === id));
  const others = [...ofQueues, ...ofNodes].filter((other) => !isExplained(other));
  return topRanked([...ofHeld, ...ofClients, ...others], ({ cause, held }) => [
    Number(cause === "cut_off"),
    Number(held > 0),
    GRAVEST.indexOf(cause),
    held,
    Number(cause === "no_leader"),
    Number(cause === "slow_disk"),
  ]);
}

/** Those that an alarm or a lost lease holds are left to `explainNode`. */
function explainHeld(flow: FlowState, group: HeldGroup): FlowFinding | undefined {
  const { count, first } = group;
  const { gate, account } = first.hold;
  const queue = flow.queues.find(({ id }) => id === first.hold.queue);
  const heldBy = (what: string, { cause, why, bottleneck }: Obstacle): FlowFinding =>
    finding(cause, `${subject(group)} held by ${what}${why && `: ${why}`}`, bottleneck, {
      held: count,
      queue,
      connection: first.name,
    });
  if (queue) return heldBy(queueName(queue), obstacleOf(flow, queue, SLOW_MS));
  if (first.hold.queue !== null || gate === "lease" || gate.endsWith("_alarm")) return undefined;
  if (account === HELD_BY_BUDGET.account) {
    return heldBy(`the budget of node ${first.node}`, behindBudget(flow, group));
  }
  if (gate !== "budget" || account === HELD_BY_FAN_OUT.account) {
    const why = gate === "outbox" || gate === "budget" ? "" : "an earlier method has not been answered yet";
    return heldBy(account, { cause: "client", why, bottleneck: { stage: "connection", id: first.name } });
  }
  const bottleneck: Bottleneck = { stage: "budget", id: first.node };
  if (account === HELD_BY_STAGING.account) return heldBy(account, { cause: "large_messages", why: "", bottleneck });
  if (account !== HELD_BY_LARGE_MESSAGES.account) return heldBy(account, { cause: "slow_link", why: "", bottleneck });
  const reservedBytes = nodeNamed(flow, first.node)?.figures?.budget.reserved_bytes ?? 0;
  return heldBy(account, { cause: "large_messages", why: `${size(reservedBytes)} are reserved`, bottleneck });
}

/** The budget is spent either because the queue that has most of it is slow, or because so much comes in. */
function behindBudget(flow: FlowState, { count, first: { node } }: HeldGroup): Obstacle {
  const owed = ({ accounts }: FlowQueue): number => accounts.find((account) => account.node === node)?.bytes ?? 0;
  const [queue] = topRanked(flow.queues, (of) => [owed(of), of.trend?.publish_rate ?? 0], 1);
  const obstacle = queue && owed(queue) > 0 && obstacleOf(flow, queue, count < STORM_PUBLISHERS ? SLOW_MS : STALLED_MS);
  if (obstacle && obstacle.cause !== "busy_queue") {
    return { ...obstacle, why: `${queueName(queue)} has ${obstacle.why}` };
  }
  const isMost = queue?.trend && 2 * queue.trend.publish_rate > flow.totals.publish_rate;
  const most = isMost ? `, most of it to ${queueName(queue)}` : "";
  const why = `publishers send more than the node can take${most}`;
  return { cause: "storm", why, bottleneck: { stage: "budget", id: node } };
}

function obstacleOf(flow: FlowState, queue: FlowQueue, slowMs: number): Obstacle {
  const pending = `${counted(queue.pending_commands, "command")} pending`;
  const outage = outageOf(flow, queue);
  if (outage) return { ...outage, why: `${pending}, ${outage.why}` };

  const members = queue.members.flatMap(({ node }) => nodeNamed(flow, node) ?? []);
  const disk = decisive(members, (node) => (node.state === "down" ? Number.POSITIVE_INFINITY : syncMsOf(node)));
  const syncMs = disk && queue.uses_log ? syncMsOf(disk) : 0;
  const syncs = syncMs > 0 ? `, syncs take ${duration(syncMs)}` : "";
  const link = slowestLink(flow, queue);
  if (disk && syncMs >= Math.max(slowMs, link?.ms ?? 0)) {
    const where = flow.nodes.length > 1 ? ` on ${disk.name}` : "";
    return { cause: "slow_disk", why: pending + syncs + where, bottleneck: { stage: "log", id: disk.name } };
  }
  if (link && link.ms >= slowMs) {
    const why = `${pending}, a round trip from ${queue.leader} to ${link.node} takes ${duration(link.ms)}`;
    return { cause: "slow_link", why, bottleneck: { stage: "log", id: link.node } };
  }
  const silent = members.find(({ state }) => state === "silent");
  if (silent?.name === queue.leader) {
    const why = `${pending}, its leader ${silent.name} does not answer`;
    return { cause: "no_leader", why, bottleneck: { stage: "node", id: silent.name } };
  }
  return { cause: "busy_queue", why: pending + syncs, bottleneck: { stage: "queue", id: queue.id } };
}

/** The slowest of the links that a command waits for: from its sender to the leader, and from there to a majority. */
function slowestLink(
  flow: FlowState,
  { leader, members, accounts }: FlowQueue,
): { node: string; ms: number } | undefined {
  const trips = nodeNamed(flow, leader)?.round_trips ?? [];
  const tripTo = ({ node }: { node: string }): { node: string; ms: number } =>
    trips.find((trip) => trip.node === node) ?? { node, ms: node === leader ? 0 : Number.POSITIVE_INFINITY };
  const awaited = [decisive(members.map(tripTo), ({ ms }) => ms) ?? [], accounts.map(tripTo)].flat();
  return topRanked(
    awaited.filter(({ node, ms }) => node !== leader && Number.isFinite(ms)),
    ({ ms }) => [ms],
  )[0];
}

/** A commit waits for the slowest member of the fastest majority. One straggler slows nobody. */
function decisive<T>(members: readonly T[], msOf: (member: T) => number): T | undefined {
  return members.toSorted((a, b) => msOf(a) - msOf(b))[majorityOf(members.length) - 1];
}

function outageOf(flow: FlowState, queue: FlowQueue): Obstacle | undefined {
  const { id, type, leader, members, backed_up_dead_letters: backedUp } = queue;
  const bottleneck: Bottleneck = { stage: "queue", id };
  const down = members.map(({ node }) => node).filter((name) => (nodeNamed(flow, name)?.state ?? "down") === "down");
  const areDown = `${down.join(" and ")} ${down.length === 1 ? "is" : "are"} down`;
  if (isMajority(members.length - down.length, members.length)) {
    const why = `${counted(backedUp, "dead letter")} that cannot leave`;
    if (backedUp > 0) return { cause: "dead_letters", why, bottleneck };
    return leader ? undefined : { cause: "no_leader", why: "no leader yet", bottleneck };
  }
  if (!behaviourOf({ type: type as QueueType }).isReplicated)
    return { cause: "no_leader", why: `no leader, since its node ${areDown}`, bottleneck };
  return { cause: "no_majority", why: `no majority of its ${members.length} members, since ${areDown}`, bottleneck };
}

function explainOutage(flow: FlowState, queue: FlowQueue): FlowFinding | undefined {
  const outage = outageOf(flow, queue);
  return outage && finding(outage.cause, `${queueName(queue)} has ${outage.why}`, outage.bottleneck, { queue });
}

function explainNode(flow: FlowState, node: FlowNode, heldGroups: readonly HeldGroup[]): FlowFinding[] {
  const { name, state } = node;
  const bottleneck: Bottleneck = { stage: "node", id: name };
  const findings = node.alarms.map((resource) => {
    const cause = `${resource}_alarm` as const;
    const group = heldGroups.find(({ first: { hold } }) => hold.gate === cause && hold.account === `node '${name}'`);
    const who = group ? subject(group) : "Whoever publishes is";
    const level = node.figures?.[resource];
    const measure = resource === "memory" ? "in use, with a watermark" : "free, with a limit";
    const why = level ? `: ${size(level.bytes)} ${measure} of ${size(level.limit_bytes)}` : "";
    return finding(cause, `${who} blocked by the ${resource} alarm on ${name}${why}`, bottleneck, {
      held: group?.count,
      connection: group?.first.name,
    });
  });
  if (state === "cut_off") {
    const held = sum(heldGroups, ({ count, first }) =>
      first.node === name && first.hold.gate === "lease" ? count : 0,
    );
    findings.push(
      finding("cut_off", `${name} serves nobody: it cannot reach a majority of its cluster`, bottleneck, { held }),
    );
  } else if (state !== "up") {
    const sentence = state === "down" ? `${flow.node} cannot reach ${name}` : `${name} does not answer in time`;
    findings.push(finding("node_down", sentence, bottleneck));
  }
  if (syncMsOf(node) >= STALLED_MS) {
    const sentence = `The disk of ${name} is slow: syncs take ${duration(syncMsOf(node))}`;
    findings.push(finding("slow_disk", sentence, { stage: "log", id: name }));
  }
  return findings;
}

function subject({ count, first: { label, hold } }: HeldGroup): string {
  if (count > 1) return `${label} and ${counted(count - 1, "other")} are`;
  if (!hold.links) return `${label} is`;
  return hold.links === 1 ? `A link of ${label} is` : `${counted(hold.links, "link")} of ${label} are`;
}

function nodeNamed({ nodes }: FlowState, name: string | null): FlowNode | undefined {
  return nodes.find((node) => node.name === name);
}

function syncMsOf({ figures }: FlowNode): number {
  return figures?.log.sync_ms ?? 0;
}
