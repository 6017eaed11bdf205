import { type Body, isAbsent } from "../../log/body.ts";
import type { Segment } from "../../log/segment.ts";
import { assert } from "../../platform/assert.ts";
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import { sum } from "../../primitives/sum.ts";
import { Batch, type BatchRecord } from "./batch.ts";
import type { Enqueue, Mark, QueueCommand, SettleCommand } from "./commands.ts";
import { Level } from "./level.ts";
import type { PageCache } from "./page-cache.ts";
import { levelOf } from "./priorities.ts";
import { Sections } from "./sections.ts";
import { Senders } from "./senders.ts";

/**
 * Why a message is marked to be dead-lettered. Expiry and the limits need a mark only where a message must not come back
 * behind a later one, since a new leader applies those rules again.
 */
export const DeadLetterCause = { rejected: 1, overflowed: 2, expired: 3, exhausted: 4 } as const;

export const CAUSE_OF_MARK: Readonly<Record<Mark, number>> = {
  reject: DeadLetterCause.rejected,
  overflow: DeadLetterCause.overflowed,
  expire: DeadLetterCause.expired,
  exhaust: DeadLetterCause.exhausted,
};

/**
 * The next id of each level. A member has had every message below these, so a snapshot need send it only the batches
 * from there on.
 */
export type NextIds = readonly number[];

const CHECKPOINT_BYTES_PER_RUN = 4;
/** The bits of the integer that an encoded state begins with. */
const IS_SEALED = 1;
const HAS_SECTIONS = 2;

/**
 * The replicated state of one queue, classic or quorum. Which node holds which delivery is no part of it: only the
 * leader knows that. Members that have applied the same entries have the same state, with one exception. A member that
 * is behind may already lack messages that committed entries will remove, because the leader no longer has their bodies
 * to send. It cannot lead before it has applied those entries.
 */
export class QueueState {
  senders = new Senders();
  isSealed = false;
  /** By number. There is one for each priority that has had a message. */
  readonly levels = new Map<number, Level>();
  /**
   * How often each message's delivery has failed. This and the next two sets have only messages that are in the queue.
   */
  returns = new RangeMap();
  awaitingDeadLetter = new RangeMap();
  /** Those that a restart forgets. Only a classic queue has any. */
  transient = new IdSet();
  sections = new Sections();
  readonly cache: PageCache;
  readonly #group: number;

  constructor(cache: PageCache, group: number) {
    this.cache = cache;
    this.#group = group;
  }

  get count(): number {
    return sum(this.levels.values(), (level) => level.ids.size);
  }

  get bodyBytes(): number {
    return sum(this.levels.values(), (level) => level.bodyBytes);
  }

  /** Whether a restart would bring any message back. */
  get hasLogged(): boolean {
    return this.count > this.transient.size;
  }

  /** Roughly. */
  get checkpointBytes(): number {
    const levels = [...this.levels.values()];
    const sets = [this.returns, this.awaitingDeadLetter, this.transient, ...levels.map(({ ids }) => ids)];
    const runBytes = CHECKPOINT_BYTES_PER_RUN * sum(sets, (set) => set.runCount);
    return sum(levels, (level) => level.checkpointBytes) + runBytes + this.sections.checkpointBytes;
  }

  get nextIds(): NextIds {
    return [...this.levels.values()].map(({ nextId }) => nextId);
  }

  get ids(): IdRanges {
    const ids = new IdRanges();
    for (const level of this.levels.values()) ids.addAll(level.ids.toRanges());
    return ids;
  }

  /** A state without messages, in the same log. */
  blank(): QueueState {
    return new QueueState(this.cache, this.#group);
  }

  levelOf(id: number): Level {
    const number = levelOf(id);
    let level = this.levels.get(number);
    if (!level) {
      level = new Level(number, this.cache, this.#group);
      this.levels.set(number, level);
    }
    return level;
  }

  has(id: number): boolean {
    return this.levels.get(levelOf(id))?.ids.has(id) ?? false;
  }

  /** Holds `body` from now on. Returns the batch that the command added, if it added one. */
  apply(command: QueueCommand, body: Body | undefined, isLogged: boolean): Batch | undefined {
    let batch: Batch | undefined;
    switch (command.kind) {
      case "enqueue":
        batch = this.#enqueue(command, body, isLogged);
        break;
      case "remove":
      case "return":
      case "reject":
      case "overflow":
      case "expire":
      case "exhaust":
        applySettlement(this, command);
        break;
      case "horizon":
        this.levelOf(command.id).horizon = command.id;
        break;
      case "seal":
        this.isSealed = true;
        this.clear();
        break;
    }
    this.sections.apply(command, this);
    return batch;
  }

  /** Holds `body` from now on. */
  add(record: BatchRecord, body: Body, isLogged: boolean): Batch {
    const batch = new Batch(record, body, isLogged);
    const level = this.levelOf(batch.firstId);
    level.add(batch);
    level.nextId = batch.endId;
    if (!isLogged) this.transient.addRange(batch.firstId, batch.endId);
    return batch;
  }

  /** No range may span two levels. Ids that are not there are passed over. */
  remove(ids: IdRanges): void {
    ids.forEachRange((from, to) => {
      this.sections.remove(from, to);
      this.levels.get(levelOf(from))?.remove(from, to);
      if (this.returns.size > 0) this.returns.set(from, to, 0);
      if (this.awaitingDeadLetter.size > 0) this.awaitingDeadLetter.set(from, to, 0);
      this.transient.deleteRange(from, to);
    });
  }

  /** Visits the runs of `ids` that are in the queue. No range may span two levels. */
  forEachLive(ids: IdRanges, visit: (from: number, to: number) => void): void {
    ids.forEachRange((from, to) => this.levels.get(levelOf(from))?.ids.forEachRun(from, to, visit));
  }

  /** Removes all messages but these. */
  keepOnly(ids: IdSet): void {
    for (const level of this.levels.values()) this.remove(level.ids.without(ids));
  }

  clear(): void {
    this.keepOnly(new IdSet());
  }

  /** Copies its bodies out of these segments, and returns whether it had any there. */
  async relocate(segments: ReadonlySet<Segment>): Promise<boolean> {
    let hasMoved = false;
    for (const level of [...this.levels.values()]) if (await level.relocate(segments)) hasMoved = true;
    return hasMoved;
  }

  /** What is the same on every member: everything but the batches, which a snapshot sends separately. */
  snapshot(): Buffer {
    return this.#encode().finish();
  }

  /** Becomes a leader's snapshot. `missing` has the batches from this state's `nextIds` on, and is left empty. */
  restore(snapshot: Buffer, missing: QueueState): void {
    for (const level of missing.levels.values()) this.levelOf(level.nextId).append(level);
    const named = new IdSet();
    this.#decode(new Decoder(snapshot), () => named);
    this.keepOnly(named);
    this.remove(named.without(IdSet.of(this.ids)));
  }

  /** The snapshot, and where in this node's log the batches are. It appends the pages that it names. */
  checkpoint(): Buffer {
    return Buffer.concat(this.checkpointInPieces());
  }

  /** The same without a copy, which would stall the event loop if a section is large. */
  checkpointInPieces(): Buffer[] {
    const out = this.#encode();
    for (const level of this.#sortedLevels()) level.encodePages(out);
    return out.finishInPieces();
  }

  /** Reads a checkpoint into a blank state. */
  recover(checkpoint: Buffer): void {
    const input = new Decoder(checkpoint);
    this.#decode(input, (level) => level.ids);
    for (const level of this.#sortedLevels()) level.decodePages(input);
  }

  #sortedLevels(): Level[] {
    return [...this.levels.values()].sort((a, b) => a.number - b.number);
  }

  #encode(): Encoder {
    const hasSections = !this.sections.isEmpty;
    const out = new Encoder().integer((this.isSealed ? IS_SEALED : 0) | (hasSections ? HAS_SECTIONS : 0));
    this.senders.encode(out);
    out.list(this.#sortedLevels(), ({ nextId, horizon, ids }) => ids.encode(out.integer(nextId).integer(horizon)));
    for (const set of [this.returns, this.awaitingDeadLetter, this.transient]) set.encode(out);
    if (hasSections) this.sections.encode(out);
    return out;
  }

  #decode(input: Decoder, setFor: (level: Level) => IdSet): void {
    const idsFor = (nextId: number, horizon: number): IdSet =>
      setFor(Object.assign(this.levelOf(nextId), { nextId, horizon }));
    Object.assign(this, decodeState(input, idsFor));
  }

  #enqueue(command: Enqueue, body: Body | undefined, isLogged: boolean): Batch | undefined {
    const { stamp, firstId, shape, transient, rejected } = command;
    assert(!this.isSealed, "nothing follows a seal");
    if (command.replaces) this.remove(command.replaces);
    else this.senders.record(stamp, command.keys?.refused ?? rejected);
    if (!body) return undefined;
    const batch = this.add(command, body, isLogged);
    transient.forEachRange((from, to) => this.transient.addRange(firstId + from, firstId + to));
    applyOverflow(this, command);
    if (isAbsent(body)) this.remove(new IdRanges([firstId, firstId + shape.count]));
    return batch;
  }
}

/** Which messages a queue has, without their batches. A repair tracks only this much, since batches may be lost. */
export type MessageSets = Pick<QueueState, "returns" | "awaitingDeadLetter" | "remove" | "forEachLive">;

export function applySettlement(sets: MessageSets, { kind, ids }: SettleCommand): void {
  if (kind === "remove") sets.remove(ids);
  else if (kind === "return") sets.forEachLive(ids, (from, to) => sets.returns.increase(from, to, 1));
  else sets.forEachLive(ids, (from, to) => sets.awaitingDeadLetter.set(from, to, CAUSE_OF_MARK[kind]));
}

/** After a batch is added: removes the messages that a length limit refused, or marks them to be dead-lettered. */
export function applyOverflow(sets: MessageSets, { firstId, rejected, keepsRejected }: Enqueue): void {
  rejected.forEachRange((from, to) => {
    if (keepsRejected) sets.awaitingDeadLetter.set(firstId + from, firstId + to, DeadLetterCause.overflowed);
    else sets.remove(new IdRanges([firstId + from, firstId + to]));
  });
}

/** Reads a snapshot, which is also how a checkpoint begins. `idsFor` returns the set that takes a level's ids. */
export function decodeState(
  input: Decoder,
  idsFor: (nextId: number, horizon: number) => IdSet,
): Pick<QueueState, "isSealed" | "senders" | "returns" | "awaitingDeadLetter" | "transient" | "sections"> {
  const [bits, senders] = [input.integer(), Senders.decode(input)];
  for (let left = input.integer(); left > 0; left--) idsFor(input.integer(), input.integer()).decode(input);
  const [returns, awaitingDeadLetter] = [new RangeMap().decode(input), new RangeMap().decode(input)];
  const transient = new IdSet().decode(input);
  const sections = bits & HAS_SECTIONS ? Sections.decode(input) : new Sections();
  return { isSealed: (bits & IS_SEALED) !== 0, senders, returns, awaitingDeadLetter, transient, sections };
}
