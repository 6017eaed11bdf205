import type { Body } from "../log/body.ts";
import { readBodies } from "../log/reader.ts";
import type { Directory } from "../platform/disk.ts";
import { shapeOf } from "../queue/batch.ts";
import { decodeQueueCommand, type QueueCommand } from "../queue/commands.ts";
import { IdRanges, NO_IDS } from "../queue/id-ranges.ts";
import { firstIdOf, priorityOf } from "../queue/level.ts";
import { MessageView } from "../queue/message-layout.ts";
import { Senders } from "../queue/senders.ts";
import { type Image, QueueState } from "../queue/state.ts";
import type { History } from "./histories.ts";

export interface SalvagedQueue {
  /** Names only bodies that are intact. */
  readonly image: Image;
  readonly keptCount: number;
  /** Those whose bodies are damaged or gone. */
  readonly lostCount: number;
  /** Ids that were given out where records are missing. Their messages may have been acknowledged, or transient. */
  readonly unaccountedCount: number;
}

interface Step {
  readonly command: QueueCommand;
  readonly body: Body | undefined;
  readonly followsGap: boolean;
}

/** Applies what is left. A lost ack brings its message back, and everything is flagged as redelivered. */
export function salvageQueue(history: History | undefined): SalvagedQueue {
  const state = new QueueState(() => {});
  let unaccountedCount = 0;
  if (history?.image) state.restore(history.image);
  for (const { command, body, followsGap } of history ? stepsOf(history) : []) {
    if (command.kind === "enqueue" && body && followsGap) {
      unaccountedCount += Math.max(0, command.firstId - state.levelOf(command.firstId).nextId);
    }
    if (!state.isSealed) state.apply(command, body, true);
  }
  return { ...finish(state), unaccountedCount };
}

/** Makes a queue of bodies that nobody claims, with every message that each ever had. */
export async function queueOfBodies(
  directory: Directory,
  bodies: Iterable<Body>,
  timeMs: number,
): Promise<SalvagedQueue> {
  const state = new QueueState(() => {});
  const stamp = { member: "", boot: 0, sequence: 0, answeredBelow: 0 };
  const message = new MessageView();
  let firstId = firstIdOf(0);
  for (const body of bodies) {
    const [bytes] = (await readBodies(directory, [body])) as [Buffer];
    const sizes: number[] = [];
    for (let at = 0; at < bytes.length; at = message.end) sizes.push(message.moveTo(bytes, at).body.length);
    const shape = shapeOf(sizes, undefined);
    state.apply({ kind: "enqueue", stamp, firstId, shape, timeMs, rejected: NO_IDS, keepsRejected: false }, body, true);
    firstId += sizes.length;
  }
  return { ...finish(state), unaccountedCount: 0 };
}

function stepsOf(history: History): Step[] {
  const steps: Step[] = [];
  let followsGap = false;
  for (const { entry, missingBefore } of history.steps) {
    followsGap ||= missingBefore > 0;
    if (entry.kind !== "command") continue;
    steps.push({ command: decodeQueueCommand(entry.command.head), body: entry.command.body, followsGap });
  }
  // An enqueue whose ids were given out again was never committed, and the entry that replaced it is lost.
  const nextIds = new Map<number, number>();
  const isStanding = ({ command, body }: Step): boolean => {
    if (command.kind !== "enqueue" || !body) return true;
    const { firstId, shape } = command;
    if (firstId + shape.count > (nextIds.get(priorityOf(firstId)) ?? Number.POSITIVE_INFINITY)) return false;
    nextIds.set(priorityOf(firstId), firstId);
    return true;
  };
  return steps.reverse().filter(isStanding).reverse();
}

function finish(state: QueueState): Omit<SalvagedQueue, "unaccountedCount"> {
  const heldCount = state.count;
  const ids = new IdRanges();
  for (const level of state.levels.values()) {
    for (const { body, firstId, endId } of level.batchesFrom(0)) if (!body.segment) ids.addRange(firstId, endId);
    level.horizon = level.nextId;
  }
  state.apply({ kind: "remove", ids }, undefined, true);
  state.senders = new Senders();
  // If the catalog still has the queue, its name may since have been declared again.
  state.isSealed = false;
  return { image: state.snapshot(), keptCount: state.count, lostCount: heldCount - state.count };
}
