import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";

/** One run of one node. It numbers its commands to each queue from 1. */
export interface Sender {
  readonly member: string;
  readonly boot: number;
}

/** Which command of which sender an enqueue is. */
export interface Stamp extends Sender {
  readonly sequence: number;
  /** The sender has had the answer to every command before this one, and will not send those again. */
  readonly answeredBelow: number;
}

interface History {
  readonly boot: number;
  lastSequence: number;
  /** By sequence, the refusals that the sender may not have heard of. */
  readonly rejections: Map<number, IdRanges>;
}

/** What each sender has sent, so that a command that comes again gets its first outcome and enters only once. */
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
