// The two performatives that come once for each message. They are read into objects that are used again, and written
// straight into a buffer, so that a message allocates nothing.

import { writeUint16, writeUint32 } from "../../primitives/bytes.ts";
import * as Code from "../types/codes.ts";
import type { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import { AMQP_FRAME, FRAME_HEAD_BYTES, WORD_BYTES } from "./constants.ts";
import { flag } from "./performatives.ts";

/** Stands for a delivery id or a state that a frame leaves out. */
export const ABSENT = -2;

export class TransferFrame {
  handle = 0;
  /** Only the first frame of a message must have one. */
  deliveryId = ABSENT;
  messageFormat = 0;
  isSettled = false;
  hasMore = false;
  isAborted = false;

  /** Leaves the decoder at the payload. */
  read(input: ValueDecoder): void {
    const outerEnd = input.enterList();
    this.handle = input.uint();
    this.deliveryId = input.absent() ? ABSENT : input.uint();
    // The delivery tag, which only a link that is resumed would need.
    input.skip();
    this.messageFormat = input.absent() ? 0 : input.uint();
    this.isSettled = flag(input);
    this.hasMore = flag(input);
    // The receiver's settle mode, the state and whether it resumes.
    for (let left = 3; left > 0 && !input.isAtEnd; left--) input.skip();
    this.isAborted = flag(input);
    input.leave(outerEnd);
  }
}

export class DispositionFrame {
  /** Whether it is about deliveries that the client has received, and not ones that it has sent. */
  isFromReceiver = false;
  first = 0;
  last = 0;
  isSettled = false;
  /** The descriptor of its state. */
  state = ABSENT;

  /** Leaves the decoder at the fields of the state. */
  read(input: ValueDecoder): void {
    input.enterList();
    this.isFromReceiver = input.boolean();
    this.first = input.uint();
    this.last = input.absent() ? this.first : input.uint();
    this.isSettled = flag(input);
    this.state = input.absent() ? ABSENT : input.descriptor();
  }
}

/** The descriptor (3), and the code, the size and the count of a short list. */
const LIST_HEAD_BYTES = 6;
/** All of a transfer frame but its payload. */
export const TRANSFER_HEAD_BYTES: number = FRAME_HEAD_BYTES + LIST_HEAD_BYTES + 19;
export const ACCEPTED_FRAME_BYTES: number = FRAME_HEAD_BYTES + LIST_HEAD_BYTES + 16;

/** What all frames of one outgoing message have in common. */
export interface TransferHead {
  readonly channel: number;
  readonly handle: number;
  /** It serves as the delivery tag too. */
  readonly deliveryId: number;
  readonly isSettled: boolean;
}

/** Returns where the payload goes. */
export function writeTransferHead(
  bytes: Buffer,
  start: number,
  head: TransferHead,
  payloadBytes: number,
  hasMore: boolean,
): number {
  writeFrameHead(bytes, start, TRANSFER_HEAD_BYTES + payloadBytes, AMQP_FRAME, head.channel);
  let at = writeListHead(bytes, start, DESCRIPTORS.transfer, TRANSFER_HEAD_BYTES, 6);
  at = writeUint(bytes, writeUint(bytes, at, head.handle), head.deliveryId);
  bytes[at] = Code.BINARY_8;
  bytes[at + 1] = 4;
  writeUint32(bytes, at + 2, head.deliveryId);
  bytes[at + 6] = Code.UINT_0;
  bytes[at + 7] = head.isSettled ? Code.TRUE : Code.FALSE;
  bytes[at + 8] = hasMore ? Code.TRUE : Code.FALSE;
  return at + 9;
}

/** Writes the disposition that settles a publisher's deliveries from `first` to `last` as accepted. */
export function writeAccepted(bytes: Buffer, start: number, channel: number, first: number, last: number): void {
  writeFrameHead(bytes, start, ACCEPTED_FRAME_BYTES, AMQP_FRAME, channel);
  let at = writeListHead(bytes, start, DESCRIPTORS.disposition, ACCEPTED_FRAME_BYTES, 5);
  bytes[at] = Code.TRUE;
  at = writeUint(bytes, writeUint(bytes, at + 1, first), last);
  bytes[at] = Code.TRUE;
  writeDescriptor(bytes, at + 1, DESCRIPTORS.accepted);
  bytes[at + 4] = Code.LIST_0;
}

export function writeFrameHead(bytes: Buffer, at: number, frameBytes: number, type: number, channel: number): void {
  writeUint32(bytes, at, frameBytes);
  bytes[at + 4] = FRAME_HEAD_BYTES / WORD_BYTES;
  bytes[at + 5] = type;
  writeUint16(bytes, at + 6, channel);
}

/** For a list that ends `listEnd` bytes into the frame. Returns where its first field goes. */
function writeListHead(bytes: Buffer, frameAt: number, descriptor: number, listEnd: number, count: number): number {
  const at = frameAt + FRAME_HEAD_BYTES;
  writeDescriptor(bytes, at, descriptor);
  bytes[at + 3] = Code.LIST_8;
  // The size takes in the count.
  bytes[at + 4] = listEnd - FRAME_HEAD_BYTES - LIST_HEAD_BYTES + 1;
  bytes[at + 5] = count;
  return at + LIST_HEAD_BYTES;
}

function writeDescriptor(bytes: Buffer, at: number, descriptor: number): void {
  bytes[at] = Code.DESCRIBED;
  bytes[at + 1] = Code.ULONG_8;
  bytes[at + 2] = descriptor;
}

function writeUint(bytes: Buffer, at: number, value: number): number {
  bytes[at] = Code.UINT;
  writeUint32(bytes, at + 1, value);
  return at + 5;
}
