import type { Body } from "../log/body.ts";
import { Decoder, Encoder } from "../log/encoding.ts";
import { assert } from "../platform/assert.ts";
import { Batch, decodeShape, encodeShape, Fate } from "./batch.ts";
import type { Enqueue, QueueCommand } from "./commands.ts";
import { Level, priorityOf } from "./level.ts";
import { Senders } from "./senders.ts";

/** A state without its bulk, and the bodies that it refers to. */
export interface Image {
  readonly state: Buffer;
  readonly bodies: readonly Body[];
}

/**
 * The next id of each priority. A state has the body of every batch below that which a later state still has, so a
 * member that has only fallen behind is sent no second copy of a deep queue.
 */
export type Reach = readonly number[];

/** The state machine of one queue, classic or quorum. Who holds which delivery is no part of it. */
export class QueueState {
  senders = new Senders();
  isSealed = false;
  /** By priority, and only those that have had a message. */
  readonly levels = new Map<number, Level>();
  readonly #release: (body: Body) => void;

  /** `release` is called with each body that the queue no longer needs. */
  constructor(release: (body: Body) => void) {
    this.#release = release;
  }

  get count(): number {
    return this.#sum((level) => level.count);
  }

  get bodyBytes(): number {
    return this.#sum((level) => level.bodyBytes);
  }

  /** Whether a restart would bring any message back. */
  get hasLogged(): boolean {
    return this.snapshotBytes > 0;
  }

  get snapshotBytes(): number {
    return this.#sum((level) => level.snapshotBytes);
  }

  get reach(): Reach {
    return [...this.levels.values()].map(({ nextId }) => nextId);
  }

  levelOf(id: number): Level {
    const priority = priorityOf(id);
    const level = this.levels.get(priority) ?? new Level(priority, this.#release);
    this.levels.set(priority, level);
    return level;
  }

  /** The batch in which the message still lives. */
  find(id: number): Batch | undefined {
    return this.levels.get(priorityOf(id))?.find(id);
  }

  /** Answers the batch that the command added, if it added one. */
  apply(command: QueueCommand, body: Body | undefined, isLogged: boolean): Batch | undefined {
    switch (command.kind) {
      case "enqueue":
        return this.#enqueue(command, body, isLogged);
      case "remove":
        command.ids.forEachRange((from, to) => this.levels.get(priorityOf(from))?.remove(from, to));
        break;
      case "return":
        command.ids.forEachId((id) => this.find(id)?.countReturn(id));
        break;
      case "reject":
        command.ids.forEachId((id) => this.find(id)?.doom(id, Fate.rejected));
        break;
      case "horizon":
        this.levelOf(command.id).horizon = command.id;
        break;
      case "seal":
        this.isSealed = true;
        this.clear();
        break;
    }
    return undefined;
  }

  clear(): void {
    for (const level of this.levels.values()) level.clear();
  }

  /** Leaves out the bodies that a state with this `reach` has. */
  snapshot(reach: Reach = []): Image {
    const bodies: Body[] = [];
    const out = new Encoder().flag(this.isSealed);
    this.senders.encode(out);
    out.list([...this.levels.values()], (level) => {
      const firstNewId = reachIn(level, reach);
      out.integer(level.nextId).integer(level.horizon).integer(level.loggedCount);
      for (const batch of level.batchesFrom(0)) {
        if (!batch.isLogged) continue;
        encodeShape(out.integer(batch.firstId), batch);
        batch.encodeMarks(out.integer(batch.enqueuedAtMs));
        if (batch.firstId >= firstNewId) bodies.push(batch.body);
      }
    });
    return { state: out.finish(), bodies };
  }

  /** `reach` is the one that the snapshot was taken for. */
  restore({ state, bodies }: Image, reach: Reach = []): void {
    const input = new Decoder(state);
    const earlier = new Map(this.levels);
    let bodyCount = 0;
    this.levels.clear();
    this.isSealed = input.flag();
    this.senders = Senders.decode(input);
    input.list(() => {
      const nextId = input.integer();
      const level = this.levelOf(nextId);
      const firstNewId = reachIn(level, reach);
      level.nextId = nextId;
      level.horizon = input.integer();
      for (let left = input.integer(); left > 0; left--) {
        const firstId = input.integer();
        const body = firstId < firstNewId ? earlier.get(level.priority)?.surrender(firstId) : bodies[bodyCount++];
        assert(body, "a snapshot has the bodies that its receiver lacks");
        const batch = new Batch(firstId, decodeShape(input), input.integer(), body, true);
        batch.decodeMarks(input);
        level.add(batch);
      }
    });
    for (const level of earlier.values()) level.clear();
  }

  #enqueue(command: Enqueue, body: Body | undefined, isLogged: boolean): Batch | undefined {
    const { stamp, firstId, shape, timeMs, rejected, keepsRejected } = command;
    assert(!this.isSealed, "nothing follows a seal");
    this.senders.record(stamp, rejected);
    if (!body) return undefined;
    const batch = new Batch(firstId, shape, timeMs, body, isLogged);
    const level = this.levelOf(firstId);
    level.add(batch);
    level.nextId = batch.endId;
    if (keepsRejected) rejected.forEachId((offset) => batch.doom(firstId + offset, Fate.overflowed));
    else rejected.forEachRange((from, to) => level.remove(firstId + from, firstId + to));
    return batch;
  }

  #sum(amountOf: (level: Level) => number): number {
    let total = 0;
    for (const level of this.levels.values()) total += amountOf(level);
    return total;
  }
}

function reachIn({ priority }: Level, reach: Reach): number {
  return reach.find((nextId) => priorityOf(nextId) === priority) ?? 0;
}
