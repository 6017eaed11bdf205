import type { Publication } from "../../../broker/publish/publication.ts";
import type { Receipts } from "../../../broker/publish/receipts.ts";
import type { BatchPart } from "../../../groups/client/batch-builder.ts";
import { IdRanges } from "../../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../../primitives/ids/id-set.ts";
import { type Disposition, isRequeue } from "../../../queue/requests.ts";
import type { UnfinishedBodies } from "../../../transport/unfinished-bodies.ts";
import { type Unacked, unknownTag } from "../../deliveries/unacked.ts";

const MESSAGE_OVERHEAD_BYTES = 512;
const SETTLEMENT_BYTES = 128;

/** What the client has said of the tags from `from` up to `to`, as far as nothing earlier has settled them. */
interface Settlement {
  readonly from: number;
  to: number;
  readonly disposition: Disposition;
}

/** What a channel in transaction mode has published and acknowledged since its last commit or rollback. */
export class Transaction implements Receipts {
  /** Whether a queue has refused a message of the commit that is under way. */
  isPartial = false;
  readonly #bodies: UnfinishedBodies;
  readonly #unacked: Unacked;
  #messages: Publication[] = [];
  #settlements: Settlement[] = [];
  #stagedBytes = 0;
  #singleTags = new IdSet();
  /** A `multiple` has covered every tag below this one. */
  #coveredEnd = 0;

  constructor(bodies: UnfinishedBodies, unacked: Unacked) {
    this.#bodies = bodies;
    this.#unacked = unacked;
  }

  get messageCount(): number {
    return this.#messages.length;
  }

  /** `message` is the transaction's own from now on. */
  stage(message: Publication): void {
    this.#charge(message.sizeBytes + MESSAGE_OVERHEAD_BYTES);
    this.#messages.push(message);
  }

  settle(tag: number, multiple: boolean, disposition: Disposition): void {
    const to = this.#unacked.endOf(tag, multiple);
    if (tag > 0 && (tag < this.#coveredEnd || this.#singleTags.has(tag))) throw unknownTag(tag);
    const from = multiple ? this.#coveredEnd : tag;
    if (from >= to) return;
    if (multiple) this.#coveredEnd = to;
    else this.#singleTags.add(tag);
    const last = this.#settlements.at(-1);
    if (last?.to === from && last.disposition === disposition) {
      last.to = to;
      return;
    }
    this.#charge(SETTLEMENT_BYTES);
    this.#settlements.push({ from, to, disposition });
  }

  /** Ends the transaction. Its messages keep their room until `publish` has handed them on. */
  async commit(publish: (messages: readonly Publication[]) => Promise<void>): Promise<readonly Settlement[]> {
    const [settlements, stagedBytes] = [this.#settlements, this.#stagedBytes];
    const withdrawals = this.#announceSettlements();
    const published = publish(this.#messages);
    this.#clear();
    this.#bodies.commitCount++;
    try {
      await published;
    } finally {
      this.#bodies.commitCount--;
      this.#bodies.unstage(stagedBytes);
      for (const withdraw of withdrawals) withdraw();
    }
    return settlements;
  }

  rollBack(): void {
    this.#bodies.unstage(this.#stagedBytes);
    this.#clear();
  }

  expect(): number {
    return 0;
  }

  opened(): void {}

  answered(_: BatchPart, rejectedOffsets: IdRanges): void {
    this.isPartial ||= !rejectedOffsets.isEmpty;
  }

  /**
   * Tells the queues that deduplicate which of their messages the commit will remove, so that it may publish their keys
   * again. Returns what takes that back.
   */
  #announceSettlements(): (() => void)[] {
    const withdrawals: (() => void)[] = [];
    if (this.#messages.length === 0) return withdrawals;
    const requeued = new IdSet();
    for (const { from, to, disposition } of this.#settlements) {
      if (isRequeue(disposition)) {
        requeued.addRange(from, to);
        continue;
      }
      IdSet.of(new IdRanges([from, to]))
        .without(requeued)
        .forEachRange((fromTag, toTag) =>
          this.#unacked.forEachRun(fromTag, toTag, (queue, fromId, toId) => {
            if (queue.rules.deduplication?.isWhileQueued) withdrawals.push(queue.announceSettlement(fromId, toId));
          }),
        );
    }
    return withdrawals;
  }

  #charge(bytes: number): void {
    this.#bodies.stage(bytes, "PRECONDITION_FAILED");
    this.#stagedBytes += bytes;
  }

  #clear(): void {
    if (this.#singleTags.size > 0) this.#singleTags = new IdSet();
    this.#messages = [];
    this.#settlements = [];
    this.#stagedBytes = 0;
    this.#coveredEnd = 0;
  }
}
