import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import { type Enqueue, isMark, type QueueCommand } from "../state/commands.ts";
import { factAt } from "../state/facts.ts";
import type { LiveIds, SectionKind, StateSection } from "../state/section.ts";

const BYTES_PER_WAITING_RUN = 4;
const BYTES_PER_RETRY_RUN = 9;

/**
 * Which of a queue's messages wait for a time. No consumer holds one of them: a leader delivers it only after its
 * `release` has been applied. The time of a first delivery is not here but in the message's batch, and so on disk.
 */
export class DelaySection implements StateSection {
  readonly waiting = new IdSet();
  /** For those of `waiting` that have been delivered before: when they are due again, in ms since 1970. */
  readonly retryAtMs = new RangeMap();

  get isEmpty(): boolean {
    return this.waiting.size === 0;
  }

  get checkpointBytes(): number {
    return BYTES_PER_WAITING_RUN * this.waiting.runCount + BYTES_PER_RETRY_RUN * this.retryAtMs.runCount;
  }

  apply(command: QueueCommand, live: LiveIds): void {
    if (command.kind === "enqueue" && hasDueTimes(command)) {
      live.forEachLive(delayedIdsOf(command), (from, to) => this.waiting.addRange(from, to));
    } else if (command.kind === "delay") {
      live.forEachLive(command.ids, (from, to) => {
        this.waiting.addRange(from, to);
        this.retryAtMs.set(from, to, command.dueAtMs);
      });
    } else if (command.kind === "release" || isMark(command)) {
      command.ids.forEachRange((from, to) => this.remove(from, to));
    }
  }

  remove(from: number, to: number): void {
    if (this.waiting.deleteRange(from, to) > 0) this.retryAtMs.set(from, to, 0);
  }

  encode(out: Encoder): void {
    this.waiting.encode(out);
    this.retryAtMs.encode(out);
  }

  decode(input: Decoder): void {
    this.waiting.decode(input);
    this.retryAtMs.decode(input);
  }
}

export const DELAYS: SectionKind<DelaySection> = {
  tag: 2,
  isNeededBy: (command) => command.kind === "delay" || (command.kind === "enqueue" && hasDueTimes(command)),
  create: () => new DelaySection(),
};

export function hasDueTimes({ shape }: Pick<Enqueue, "shape">): boolean {
  return shape.facts?.dueAtMs !== undefined;
}

/** The messages of a batch that have a due time, but for those that a length limit kept out. */
function delayedIdsOf({ firstId, shape, rejected }: Enqueue): IdRanges {
  const refused = IdSet.of(rejected);
  const ids = new IdRanges();
  for (let offset = 0; offset < shape.count; offset++) {
    if (factAt(shape.facts, "dueAtMs", offset) > 0 && !refused.has(offset)) ids.add(firstId + offset);
  }
  return ids;
}
