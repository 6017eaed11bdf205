// What a Raft group stores in the log: entries and votes, and now and then a checkpoint that replaces them.

import { type Body, createBody, placeOf } from "../../log/body.ts";
import type { Place } from "../../log/place.ts";
import { readPlace, writePlace } from "../../log/place.ts";
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import type { Entry, SnapshotPoint } from "../../raft/entry.ts";
import type { Membership } from "../../raft/membership.ts";
import type { HardState } from "../../raft/ready.ts";

/** What Raft carries as a command. */
export interface Payload {
  /** The machine's command, encoded. */
  readonly head: Buffer;
  /**
   * The messages that go with the command. When the entry is stored they move into the log, and `body` replaces this.
   */
  bytes: Buffer | undefined;
  body: Body | undefined;
  /** The command before it was encoded, which spares its proposer the decoding. Kept only until it is applied. */
  decoded: unknown;
}

export type GroupEntry = Entry<Payload>;

/** All that one member knows of its group. */
export interface Checkpoint {
  readonly hardState: HardState;
  readonly point: SnapshotPoint;
  /** The machine's own checkpoint. */
  readonly state: Buffer;
  /**
   * The entries after `point`. The checkpoint repeats them, so that the segments where they first lay can be deleted.
   */
  readonly entries: readonly GroupEntry[];
}

/** One that is about to be written. Its state may be in pieces, which must never change. */
export interface NewCheckpoint extends Omit<Checkpoint, "state"> {
  readonly state: Buffer | Buffer[];
}

const TAGS = { hardState: 0, noop: 1, command: 2, membership: 3 } as const;

export function commandBytes(payload: Payload): number {
  return payload.head.length + bulkBytes(payload);
}

/** A copy in memory of its own. An entry may be kept for long, and a slice of Node's pool would keep all 8 KiB of it. */
export function detached(head: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(head.length);
  copy.set(head);
  return copy;
}

function bulkBytes({ bytes, body }: Payload): number {
  return bytes?.length ?? body?.sizeBytes ?? 0;
}

/** A restart applies the entries up to `commitIndex` as it reads them, and need not keep them all. 0 is always safe. */
export function encodeVote(hardState: HardState, commitIndex: number): Buffer {
  return writeHardState(new Encoder().integer(TAGS.hardState), hardState).integer(commitIndex).finish();
}

export function decodeVote(head: Buffer): { hardState: HardState; commitIndex: number } {
  const input = new Decoder(head.subarray(1));
  return { hardState: readHardState(input), commitIndex: input.integer() };
}

export function isVote(head: Buffer): boolean {
  return head[0] === TAGS.hardState;
}

/** Encodes an entry with the size of its body, which is itself stored or sent beside it. */
export function encodeEntry(entry: GroupEntry, out: Encoder = new Encoder()): Buffer {
  out.integer(TAGS[entry.kind]).integer(entry.index).integer(entry.term);
  if (entry.kind === "command") out.bytes(entry.command.head).integer(bulkBytes(entry.command));
  if (entry.kind === "membership") writeMembership(out, entry.membership);
  return out.finish();
}

export function decodeEntry(encoded: Buffer, bytes: Buffer | undefined, body: Body | undefined): GroupEntry {
  const input = new Decoder(encoded);
  const [tag, index, term] = [input.integer(), input.integer(), input.integer()];
  if (tag === TAGS.noop) return { kind: "noop", index, term };
  if (tag === TAGS.membership) return { kind: "membership", index, term, membership: readMembership(input) };
  if (tag !== TAGS.command) throw new RangeError(`unknown kind of entry ${tag}`);
  const [head, bodyBytes] = [detached(input.bytes()), input.integer()];
  const command = {
    head,
    bytes,
    body: body ?? (bytes || bodyBytes === 0 ? undefined : createBody(bodyBytes)),
    decoded: undefined,
  };
  return { kind: "command", index, term, command, sizeBytes: commandBytes(command) };
}

export function encodeCheckpoint(checkpoint: NewCheckpoint): Buffer {
  return Buffer.concat(encodeCheckpointInPieces(checkpoint));
}

export function encodeCheckpointInPieces({ hardState, point, state, entries }: NewCheckpoint): Buffer[] {
  const out = writePoint(writeHardState(new Encoder(), hardState), point).joinedBytes([state].flat());
  out.list(entries, (entry) => {
    const body = bodyOf(entry);
    out.flag(body !== undefined);
    if (body) writePlace(out, placeOf(body));
    out.bytes(encodeEntry(entry));
  });
  return out.finishInPieces();
}

/** `open` makes the body of each entry that has one. */
export function decodeCheckpoint(bytes: Buffer, open: (place: Place) => Body): Checkpoint {
  const input = new Decoder(bytes);
  const hardState = readHardState(input);
  const point = readPoint(input);
  const state = input.bytes();
  const entries = input.list(() => {
    const body = input.flag() ? open(readPlace(input)) : undefined;
    return decodeEntry(input.bytes(), undefined, body);
  });
  return { hardState, point, state, entries };
}

export function bodyOf(entry: GroupEntry | undefined): Body | undefined {
  return entry?.kind === "command" ? entry.command.body : undefined;
}

function writeHardState(out: Encoder, { term, votedFor }: HardState): Encoder {
  return out.integer(term).text(votedFor ?? "");
}

export function readHardState(input: Decoder): HardState {
  return { term: input.integer(), votedFor: input.text() || undefined };
}

function writePoint(out: Encoder, { index, term, membership }: SnapshotPoint): Encoder {
  return writeMembership(out.integer(index).integer(term), membership);
}

export function readPoint(input: Decoder): SnapshotPoint {
  return { index: input.integer(), term: input.integer(), membership: readMembership(input) };
}

function writeMembership(out: Encoder, { voters, learners }: Membership): Encoder {
  return out.list(voters, (id) => out.text(id)).list(learners, (id) => out.text(id));
}

function readMembership(input: Decoder): Membership {
  return { voters: input.list(() => input.text()), learners: input.list(() => input.text()) };
}
