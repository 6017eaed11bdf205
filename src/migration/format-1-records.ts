// The checkpoints, queue states and queue commands of format 1. Votes, and entries apart from their commands, are as today.
import { readHardState, readPoint } from "../groups/host/group-records.ts";
import type { Body } from "../log/body.ts";
import { isAbsent } from "../log/body.ts";
import { Decoder } from "../primitives/encoding.ts";
import { IdRanges, NO_IDS } from "../primitives/ids/id-ranges.ts";
import type { BatchRecord } from "../queue/state/batch.ts";
import type { Enqueue, QueueCommand } from "../queue/state/commands.ts";
import { Senders } from "../queue/state/senders.ts";
import { DeadLetterCause, type QueueState } from "../queue/state/state.ts";
import type { SnapshotPoint } from "../raft/entry.ts";
import type { HardState } from "../raft/ready.ts";

const COMMAND_KINDS = [undefined, "enqueue", "remove", "horizon", "seal", "return", "reject"] as const;

/**
 * Format 1 stores one *mark* for each message: its index in this list, plus its count of returns times the list's
 * length.
 */
const FATES = ["open", "gone", "rejected", "overflowed"] as const;

/** The id is 0 for a body that this node never had. */
export interface NamedBody {
  readonly id: number;
  readonly sizeBytes: number;
}

export interface Format1Checkpoint {
  readonly hardState: HardState;
  readonly point: SnapshotPoint;
  readonly state: Buffer;
  /** One for each batch of the state, in its order. They are decoded as they are asked for, since there may be millions. */
  readonly bodies: IterableIterator<NamedBody>;
  /** Call it only once `bodies` has been read to its end. */
  readEntries(): { readonly body: NamedBody | undefined; readonly encoded: Buffer }[];
}

export function decodeFormat1Checkpoint(bytes: Buffer): Format1Checkpoint {
  const input = new Decoder(bytes);
  const readBody = (): NamedBody => ({ id: input.integer(), sizeBytes: input.integer() });
  function* readBodies(count: number): Generator<NamedBody> {
    for (let left = count; left > 0; left--) yield readBody();
  }
  return {
    hardState: readHardState(input),
    point: readPoint(input),
    state: input.bytes(),
    bodies: readBodies(input.integer()),
    readEntries: () => input.list(() => ({ body: input.flag() ? readBody() : undefined, encoded: input.bytes() })),
  };
}

/** Reads a queue's state into a blank one, and yields after each batch. */
export function* restoreFormat1State(bytes: Buffer, state: QueueState, nextBody: () => Body): Generator<void> {
  const input = new Decoder(bytes);
  state.isSealed = input.flag();
  state.senders = Senders.decode(input);
  for (let levelsLeft = input.integer(); levelsLeft > 0; levelsLeft--) {
    const [nextId, horizon] = [input.integer(), input.integer()];
    for (let left = input.integer(); left > 0; left--) {
      const { firstId, endId, body } = state.add(readBatchRecord(input), nextBody(), true);
      const gone = restoreMarks(input, state, firstId);
      // A body is absent if the leader sent none because committed entries remove its messages. So they can be removed
      // now.
      state.remove(isAbsent(body) ? new IdRanges([firstId, endId]) : gone);
      yield;
    }
    Object.assign(state.levelOf(nextId), { nextId, horizon });
  }
}

export function decodeFormat1Command(bytes: Buffer): QueueCommand {
  const input = new Decoder(bytes);
  const tag = input.integer();
  const kind = COMMAND_KINDS[tag];
  if (!kind) throw new RangeError(`unknown queue command ${tag}`);
  if (kind === "enqueue") return readEnqueue(input);
  if (kind === "horizon") return { kind, id: input.integer() };
  return kind === "seal" ? { kind } : { kind, ids: IdRanges.decode(input) };
}

function readEnqueue(input: Decoder): Enqueue {
  const stamp = {
    member: input.text(),
    boot: input.integer(),
    sequence: input.integer(),
    answeredBelow: input.integer(),
  };
  const { firstId, shape, enqueuedAtMs } = readBatchRecord(input);
  const keepsRejected = input.flag();
  const rejected = IdRanges.decode(input);
  // Format 1 logged no transient message.
  return { kind: "enqueue", stamp, firstId, shape, enqueuedAtMs, transient: NO_IDS, keepsRejected, rejected };
}

function readBatchRecord(input: Decoder): BatchRecord {
  const [firstId, count] = [input.integer(), input.integer()];
  // Stored plus 1, so 0 for none becomes NO_TTL.
  const ttlsMs = input.integer() - 1;
  const sizes = input.flag() ? input.integer() : input.list(() => input.integer(), count);
  return { firstId, shape: { count, sizes, ttlsMs }, enqueuedAtMs: input.integer() };
}

/** Returns the messages of the batch that are gone. */
function restoreMarks(input: Decoder, state: QueueState, firstId: number): IdRanges {
  const gone = new IdRanges();
  for (let id = firstId, endId = firstId + input.integer(); id < endId; id++) {
    const mark = input.integer();
    const fate = FATES[mark % FATES.length];
    if (fate === "gone") gone.add(id);
    if (fate === "rejected" || fate === "overflowed") state.awaitingDeadLetter.set(id, id + 1, DeadLetterCause[fate]);
    if (mark >= FATES.length) state.returns.set(id, id + 1, Math.floor(mark / FATES.length));
  }
  return gone;
}
