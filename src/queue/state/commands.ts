// What a queue logs. Its leader has made every choice beforehand, so a command names ids and leaves nothing to decide.
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { type BatchRecord, decodeBatchRecord, encodeBatchRecord } from "./batch.ts";
import type { Stamp } from "./senders.ts";

/** Adds a batch. The messages are the entry's body, which is left out if a length limit has refused them all. */
export interface Enqueue extends BatchRecord {
  readonly kind: "enqueue";
  readonly stamp: Stamp;
  /** Offsets in the batch of the messages that a restart forgets. */
  readonly transient: IdRanges;
  /** Offsets in the batch of the messages that a length limit kept out. */
  readonly rejected: IdRanges;
  /** Whether those stay to be dead-lettered. */
  readonly keepsRejected: boolean;
  /** Set if the batch has copies of these waiting messages, which leave the queue as it enters. */
  readonly replaces?: IdRanges;
  /** With `replaces`, if keys name their messages: the digest of each copy's deduplication key. */
  readonly replacedDigests?: Buffer | undefined;
  /** Set if the sender's batch had deduplication keys. This one is what is left of it without the duplicates. */
  readonly keys?: EnqueuedKeys | undefined;
}

/** Adds key records to a queue's deduplication keys, and then forgets all but the newest `keptCount`. */
export interface KeyChange {
  readonly added: Buffer;
  readonly keptCount: number;
}

export interface EnqueuedKeys extends KeyChange {
  /** What the sender is told in place of `rejected`: offsets in the batch as it sent it. */
  readonly refused: IdRanges;
}

export interface ChangeKeys extends KeyChange {
  readonly kind: "keys";
}

/** The *marks*: each says why messages stay only to be dead-lettered. `exhaust` is for the delivery limit. */
export const MARKS = ["reject", "overflow", "expire", "exhaust"] as const;
export type Mark = (typeof MARKS)[number];

/**
 * - `remove`: they were acknowledged, purged, dropped or dead-lettered.
 * - `return`: a delivery of each has failed.
 */
export interface SettleCommand {
  readonly kind: "remove" | "return" | Mark;
  readonly ids: IdRanges;
}

/** No message of its priority from `id` on has been delivered. */
export interface MoveHorizon {
  readonly kind: "horizon";
  readonly id: number;
}

/** The queue is deleted, and takes nothing more. */
export interface Seal {
  readonly kind: "seal";
}

/** A delivery of each has ended, and the next must wait until this time, in ms since 1970. */
export interface DelayMessages {
  readonly kind: "delay";
  readonly ids: IdRanges;
  readonly dueAtMs: number;
}

/** These wait no longer. */
export interface ReleaseMessages {
  readonly kind: "release";
  readonly ids: IdRanges;
}

/** All that consumers have said of each with the outcome `modified`. It replaces what the state had. */
export interface ModifyMessages {
  readonly kind: "modify";
  readonly ids: IdRanges;
  readonly failedCount: number;
  /** An encoded map in base64, or empty. */
  readonly annotations: string;
}

export type QueueCommand =
  ModifyMessages | Enqueue | SettleCommand | MoveHorizon | Seal | DelayMessages | ReleaseMessages | ChangeKeys;

export function isMark(command: QueueCommand): command is SettleCommand & { readonly kind: Mark } {
  return (MARKS as readonly string[]).includes(command.kind);
}

const TAGS = {
  enqueue: 1,
  remove: 2,
  horizon: 3,
  seal: 4,
  return: 5,
  reject: 6,
  delay: 7,
  release: 8,
  replace: 9,
  enqueueWithKeys: 10,
  keys: 11,
  overflow: 12,
  expire: 13,
  exhaust: 14,
  modify: 15,
} as const;

export function encodeQueueCommand(command: QueueCommand): Buffer {
  const replaces = command.kind === "enqueue" ? command.replaces : undefined;
  const keys = command.kind === "enqueue" ? command.keys : undefined;
  const out = new Encoder().integer(keys ? TAGS.enqueueWithKeys : TAGS[replaces ? "replace" : command.kind]);
  if (command.kind === "enqueue") {
    const { member, boot, sequence, answeredBelow } = command.stamp;
    out.text(member).integer(boot).integer(sequence).integer(answeredBelow);
    command.transient.encode(encodeBatchRecord(out, command));
    command.rejected.encode(out.flag(command.keepsRejected));
    replaces?.encode(out);
    if (replaces) out.bytes(command.replacedDigests ?? Buffer.alloc(0));
    keys?.refused.encode(encodeKeyChange(out, keys));
  }
  if (command.kind === "keys") encodeKeyChange(out, command);
  if ("ids" in command) command.ids.encode(out);
  if (command.kind === "horizon") out.integer(command.id);
  if (command.kind === "delay") out.integer(command.dueAtMs);
  if (command.kind === "modify") out.integer(command.failedCount).bytes(Buffer.from(command.annotations, "base64"));
  return out.finish();
}

export function decodeQueueCommand(bytes: Buffer): QueueCommand {
  const input = new Decoder(bytes);
  const tag = input.integer();
  switch (tag) {
    case TAGS.enqueue:
      return decodeEnqueue(input);
    case TAGS.replace: {
      const [enqueue, replaces, digests] = [decodeEnqueue(input), IdRanges.decode(input), input.bytes()];
      return { ...enqueue, replaces, replacedDigests: digests.length > 0 ? digests : undefined };
    }
    case TAGS.enqueueWithKeys:
      return { ...decodeEnqueue(input), keys: { ...decodeKeyChange(input), refused: IdRanges.decode(input) } };
    case TAGS.keys:
      return { kind: "keys", ...decodeKeyChange(input) };
    case TAGS.remove:
      return { kind: "remove", ids: IdRanges.decode(input) };
    case TAGS.return:
      return { kind: "return", ids: IdRanges.decode(input) };
    case TAGS.horizon:
      return { kind: "horizon", id: input.integer() };
    case TAGS.modify:
      return {
        kind: "modify",
        ids: IdRanges.decode(input),
        failedCount: input.integer(),
        annotations: input.bytes().toString("base64"),
      };
    case TAGS.seal:
      return { kind: "seal" };
    case TAGS.delay:
      return { kind: "delay", ids: IdRanges.decode(input), dueAtMs: input.integer() };
    case TAGS.release:
      return { kind: "release", ids: IdRanges.decode(input) };
    default: {
      const kind = MARKS.find((mark) => TAGS[mark] === tag);
      if (!kind) throw new RangeError(`unknown queue command ${tag}`);
      return { kind, ids: IdRanges.decode(input) };
    }
  }
}

function encodeKeyChange(out: Encoder, { added, keptCount }: KeyChange): Encoder {
  return out.bytes(added).integer(keptCount);
}

function decodeKeyChange(input: Decoder): KeyChange {
  return { added: input.bytes(), keptCount: input.integer() };
}

function decodeEnqueue(input: Decoder): Enqueue {
  const stamp = {
    member: input.text(),
    boot: input.integer(),
    sequence: input.integer(),
    answeredBelow: input.integer(),
  };
  const { firstId, shape, enqueuedAtMs } = decodeBatchRecord(input);
  const transient = IdRanges.decode(input);
  const keepsRejected = input.flag();
  return {
    kind: "enqueue",
    stamp,
    firstId,
    shape,
    enqueuedAtMs,
    transient,
    keepsRejected,
    rejected: IdRanges.decode(input),
  };
}

/** The ids that an encoded command with a body gives its messages. */
export function idsOfEnqueue(bytes: Buffer): [from: number, to: number] {
  const { firstId, shape } = decodeQueueCommand(bytes) as Enqueue;
  return [firstId, firstId + shape.count];
}
