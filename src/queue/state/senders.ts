import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";

/** A node, from one start to its stop. It numbers its batches for each queue from 1. */
export interface Sender {
  readonly member: string;
  readonly boot: number;
}

/** Identifies a batch, so that a leader can tell a repeat. */
export interface Stamp extends Sender {
  readonly sequence: number;
  /** The sender has had the answer to every command before this one, and will not send those again. */
  readonly answeredBelow: number;
}

interface History {
  readonly boot: number;
  lastSequence: number;
  /** By sequence, the messages that were refused and that the sender may not have heard of yet. */
  readonly rejections: Map<number, IdRanges>;
}

/**
 * The last batch that each node has sent. A batch that comes again after an election gets its first outcome, and enters
 * the queue only once.
 */
export class Senders {
  readonly #byMember = new Map<string, History>();

  static decode(input: Decoder): Senders {
    const senders = new Senders();
    input.list(() =>
      senders.#byMember.set(input.text(), {
        boot: input.integer(),
        lastSequence: input.integer(),
        rejections: new Map(input.list(() => [input.integer(), IdRanges.decode(input)])),
      }),
    );
    return senders;
  }

  lastSequence(sender: Sender): number {
    return this.#historyOf(sender)?.lastSequence ?? 0;
  }

  rejected(sender: Sender, sequence: number): IdRanges {
    return this.#historyOf(sender)?.rejections.get(sequence) ?? NO_IDS;
  }

  record(stamp: Stamp, rejected: IdRanges): void {
    const history = this.#historyOf(stamp) ?? { boot: stamp.boot, lastSequence: 0, rejections: new Map() };
    this.#byMember.set(stamp.member, history);
    history.lastSequence = stamp.sequence;
    for (const sequence of history.rejections.keys()) {
      if (sequence >= stamp.answeredBelow) break;
      history.rejections.delete(sequence);
    }
    if (!rejected.isEmpty) history.rejections.set(stamp.sequence, rejected);
  }

  encode(out: Encoder): void {
    out.list([...this.#byMember], ([member, { boot, lastSequence, rejections }]) => {
      out.text(member).integer(boot).integer(lastSequence);
      out.list([...rejections], ([sequence, rejected]) => rejected.encode(out.integer(sequence)));
    });
  }

  #historyOf({ member, boot }: Sender): History | undefined {
    const history = this.#byMember.get(member);
    return history?.boot === boot ? history : undefined;
  }
}
