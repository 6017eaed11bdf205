import type { Body } from "../log/body.ts";
import { Decoder, Encoder } from "../log/encoding.ts";
import { assert } from "../platform/assert.ts";
import { Batch, decodeShape, encodeShape } from "./batch.ts";
import type { Enqueue, QueueCommand } from "./commands.ts";
import { IdRanges } from "./id-ranges.ts";
import { Messages } from "./messages.ts";
import { Senders } from "./senders.ts";

/** A state without its bulk, and the bodies that it refers to. */
export interface Image {
  readonly state: Buffer;
  readonly bodies: readonly Body[];
}

const SNAPSHOT_BYTES_PER_BATCH = 32;

/** The state machine of one queue, classic or quorum. Who holds which delivery is no part of it. */
export class QueueState {
  readonly messages: Messages;
  senders = new Senders();
  nextId = 1;
  horizon = 0;
  isSealed = false;

  /** `release` is called with each body that the queue no longer needs. */
  constructor(release: (body: Body) => void) {
    this.messages = new Messages(release);
  }

  get snapshotBytes(): number {
    return this.messages.loggedCount * SNAPSHOT_BYTES_PER_BATCH;
  }

  /** Answers the batch that the command added, if it added one. */
  apply(command: QueueCommand, body: Body | undefined, isLogged: boolean): Batch | undefined {
    switch (command.kind) {
      case "enqueue":
        return this.#enqueue(command, body, isLogged);
      case "remove":
        command.ids.forEachRange((from, to) => this.messages.remove(from, to));
        return undefined;
      case "horizon":
        this.horizon = command.id;
        return undefined;
      case "seal":
        this.isSealed = true;
        this.messages.clear();
        return undefined;
    }
  }

  snapshot(): Image {
    const batches = this.messages.batches.filter((batch) => batch.isLogged);
    const out = new Encoder().integer(this.nextId).integer(this.horizon).flag(this.isSealed);
    this.senders.encode(out);
    for (const batch of batches) {
      encodeShape(out.integer(batch.firstId), batch);
      batch.goneIds.encode(out.integer(batch.enqueuedAtMs));
    }
    return { state: out.finish(), bodies: batches.map((batch) => batch.body) };
  }

  restore({ state, bodies }: Image): void {
    const input = new Decoder(state);
    this.nextId = input.integer();
    this.horizon = input.integer();
    this.isSealed = input.flag();
    this.senders = Senders.decode(input);
    this.messages.clear();
    for (const body of bodies) {
      this.messages.add(new Batch(input.integer(), decodeShape(input), input.integer(), body, true));
      IdRanges.decode(input).forEachRange((from, to) => this.messages.remove(from, to));
    }
  }

  #enqueue(command: Enqueue, body: Body | undefined, isLogged: boolean): Batch | undefined {
    const { stamp, firstId, shape, timeMs, rejected } = command;
    assert(!this.isSealed, "nothing follows a seal");
    this.senders.record(stamp, rejected);
    if (!body) return undefined;
    const batch = new Batch(firstId, shape, timeMs, body, isLogged);
    this.messages.add(batch);
    this.nextId = batch.endId;
    rejected.forEachRange((from, to) => this.messages.remove(firstId + from, firstId + to));
    return batch;
  }
}
