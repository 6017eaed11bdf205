import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import type { KeyChange, QueueCommand } from "../state/commands.ts";
import type { SectionKind, StateSection } from "../state/section.ts";
import { KeyTable } from "./key-table.ts";
import { KEY_RECORD_BYTES, NO_MESSAGE, readMessageId, writeMessageId } from "./keys.ts";

/**
 * The keys of the persistent messages that a queue has taken. Its leader says what to add and how many to keep, so every
 * member has the same keys whatever its clock and the queue's rules say.
 */
export class KeySection implements StateSection {
  table = new KeyTable();

  get isEmpty(): boolean {
    return this.table.count === 0;
  }

  get checkpointBytes(): number {
    return this.table.count * KEY_RECORD_BYTES;
  }

  apply(command: QueueCommand): void {
    if (command.kind === "enqueue") this.table.follow(command);
    const change = keyChangeOf(command);
    if (!change) return;
    this.table.add(change.added);
    this.table.keepNewest(change.keptCount);
  }

  /** A record names its message, so the leader can see at any time whether that has left. */
  remove(): void {}

  encode(out: Encoder): void {
    out.joinedBytes(this.table.pieces);
  }

  decode(input: Decoder): void {
    this.table.add(input.bytes());
  }

  /**
   * For `weir repair`, after which the ids of messages that are gone may be given again. If messages were lost, the keys
   * of all that are gone are forgotten, so that a lost one can be sent again.
   */
  repair(keptIds: IdSet, hasLosses: boolean): void {
    const { pieces } = this.table;
    this.table = new KeyTable();
    for (const piece of pieces) {
      for (let at = 0; at < piece.length; at += KEY_RECORD_BYTES) {
        const isGone = !keptIds.has(readMessageId(piece, at));
        if (isGone) writeMessageId(piece, at, NO_MESSAGE);
        if (!(isGone && hasLosses)) this.table.add(piece.subarray(at, at + KEY_RECORD_BYTES));
      }
    }
  }
}

export const KEYS: SectionKind<KeySection> = {
  tag: 3,
  isNeededBy: (command) => keyChangeOf(command) !== undefined,
  create: () => new KeySection(),
};

export function keyChangeOf(command: QueueCommand): KeyChange | undefined {
  if (command.kind === "enqueue") return command.keys;
  return command.kind === "keys" ? command : undefined;
}
