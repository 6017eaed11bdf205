// Works out from a queue's history which messages it has. It reads no page and no body.

import type { Body } from "../log/body.ts";
import { Decoder } from "../primitives/encoding.ts";
import type { IdRanges } from "../primitives/ids/id-ranges.ts";
import { IdSet } from "../primitives/ids/id-set.ts";
import { RangeMap } from "../primitives/ids/range-map.ts";
import type { BatchRecord } from "../queue/state/batch.ts";
import { decodeQueueCommand, type Enqueue, isMark, type QueueCommand } from "../queue/state/commands.ts";
import { type CheckpointedPage, decodeCheckpointedPage } from "../queue/state/page.ts";
import { firstIdOf, levelOf } from "../queue/state/priorities.ts";
import { Sections } from "../queue/state/sections.ts";
import { applyOverflow, applySettlement, decodeState, type MessageSets } from "../queue/state/state.ts";
import type { GroupHistory } from "./histories.ts";

export interface FoundBatch {
  readonly record: BatchRecord;
  readonly body: Body;
}

interface LoggedCommand {
  readonly command: QueueCommand;
  readonly body: Body | undefined;
  readonly followsGap: boolean;
}

/**
 * The messages that a queue should have. A message whose ack is lost is among them. Transient ones are left out, as in
 * a restart.
 */
export class QueueContents implements MessageSets {
  readonly ids = new IdSet();
  readonly returns: RangeMap = new RangeMap();
  readonly awaitingDeadLetter: RangeMap = new RangeMap();
  readonly sections: Sections = new Sections();
  /** The pages that the checkpoint names, in the order of their ids. */
  readonly pages: CheckpointedPage[] = [];
  /** The batches that the entries after the checkpoint added. */
  readonly batches: FoundBatch[] = [];
  /**
   * How many message ids were assigned by entries that are missing. Those messages may have been acknowledged, or
   * transient.
   */
  skippedCount = 0;
  readonly #nextIds = new Map<number, number>();

  constructor(history: GroupHistory | undefined) {
    if (history?.state) {
      const input = new Decoder(history.state);
      const { returns, awaitingDeadLetter, transient, sections } = decodeState(input, (nextId) => {
        this.#nextIds.set(levelOf(nextId), nextId);
        return this.ids;
      });
      this.returns = returns;
      this.awaitingDeadLetter = awaitingDeadLetter;
      this.sections = sections;
      this.pages = [...this.#nextIds].flatMap(() => input.list(() => decodeCheckpointedPage(input)));
      this.remove(transient.toRanges());
    }
    for (const step of history ? stepsOf(history) : []) this.#apply(step);
  }

  /** Removes the ids from `from` up to, and without, `to`. Returns how many of them were there. */
  removeRange(from: number, to: number): number {
    this.sections.remove(from, to);
    this.returns.set(from, to, 0);
    this.awaitingDeadLetter.set(from, to, 0);
    return this.ids.deleteRange(from, to);
  }

  remove(ids: IdRanges): void {
    ids.forEachRange((from, to) => this.removeRange(from, to));
  }

  forEachLive(ids: IdRanges, visit: (from: number, to: number) => void): void {
    ids.forEachRange((from, to) => this.ids.forEachRun(from, to, visit));
  }

  #apply({ command, body, followsGap }: LoggedCommand): void {
    if (command.kind === "enqueue" && command.replaces) this.remove(command.replaces);
    if (command.kind === "enqueue" && body) this.#enqueue(command, body, followsGap);
    if (command.kind === "seal") this.removeRange(0, Number.POSITIVE_INFINITY);
    if (command.kind === "remove" || command.kind === "return" || isMark(command)) {
      applySettlement(this, command);
    }
    this.sections.apply(command, this);
  }

  #enqueue(record: Enqueue, body: Body, followsGap: boolean): void {
    const { firstId, shape, transient } = record;
    const level = levelOf(firstId);
    if (followsGap) this.skippedCount += Math.max(0, firstId - (this.#nextIds.get(level) ?? firstIdOf(level)));
    this.#nextIds.set(level, firstId + shape.count);
    this.batches.push({ record, body });
    this.ids.addRange(firstId, firstId + shape.count);
    applyOverflow(this, record);
    transient.forEachRange((from, to) => this.removeRange(firstId + from, firstId + to));
  }
}

function stepsOf(history: GroupHistory): LoggedCommand[] {
  const steps: LoggedCommand[] = [];
  let followsGap = false;
  for (const { entry, missingBefore } of history.steps) {
    followsGap ||= missingBefore > 0;
    if (entry.kind !== "command") continue;
    steps.push({ command: decodeQueueCommand(entry.command.head), body: entry.command.body, followsGap });
  }
  // If a later enqueue uses the same ids as an earlier one, the earlier one was never committed: an entry that is now
  // lost replaced it. So the commands are checked from last to first, and such an enqueue is dropped.
  const nextIds = new Map<number, number>();
  const isNotReplaced = ({ command, body }: LoggedCommand): boolean => {
    if (command.kind !== "enqueue" || !body) return true;
    const { firstId, shape } = command;
    if (firstId + shape.count > (nextIds.get(levelOf(firstId)) ?? Number.POSITIVE_INFINITY)) return false;
    nextIds.set(levelOf(firstId), firstId);
    return true;
  };
  return steps.reverse().filter(isNotReplaced).reverse();
}
