// Encodes the performatives that the broker sends. Each function returns a whole frame, which is valid only until the
// next of them is called.

import { DESCRIPTORS } from "../types/descriptors.ts";
import { ValueEncoder } from "../types/encoder.ts";
import type { AmqpValue } from "../types/value.ts";
import { AMQP_FRAME, FRAME_HEAD_BYTES, MAX_UINT, SASL_FRAME, SETTLE_MODES, type SettleMode } from "./constants.ts";
import type { Terminus } from "./performatives.ts";
import { writeFrameHead } from "./transfer.ts";

const OUTCOMES = ["accepted", "rejected", "released", "modified"].map((name) => `amqp:${name}:list`);
const RECEIVER_SETTLES_FIRST = 0;
/** The descriptor of the lifetime of a dynamic node that ends with its link. */
const DELETE_ON_CLOSE = 0x2b;
export const SASL_CODES = { ok: 0, auth: 1 } as const;

/** Why an endpoint is ended, or a message rejected. */
export interface ErrorFields {
  /** Such as `amqp:not-found`. */
  readonly condition: string;
  readonly description: string;
}

export interface OpenAnswer {
  readonly containerId: string;
  readonly maxFrameBytes: number;
  readonly channelMax: number;
  readonly idleTimeoutMs: number;
  readonly capabilities: readonly string[];
  readonly properties: AmqpValue;
}

/** The broker's view of a session, which each flow repeats. */
export interface SessionWindows {
  readonly nextIncomingId: number;
  readonly incomingWindow: number;
  readonly nextOutgoingId: number;
}

export interface LinkFlow {
  readonly handle: number;
  readonly deliveryCount: number;
  readonly credit: number;
  /** How many messages are ready, if the broker is the sender. */
  readonly available?: number;
  readonly drain?: boolean;
}

export interface AttachAnswer {
  readonly name: string;
  readonly handle: number;
  /** Whether the broker receives on the link. */
  readonly isReceiver: boolean;
  readonly settleMode: SettleMode;
  /** The broker's end. Undefined refuses the link. */
  readonly terminus: Terminus | undefined;
  /** As in `AttachFrame`. */
  readonly clientTerminus: Buffer;
  readonly maxMessageBytes: number;
  readonly properties: AmqpValue | undefined;
}

const out = new ValueEncoder();

export function encodeSaslMechanisms(mechanisms: readonly string[]): Buffer {
  return encodeFrame(SASL_FRAME, 0, DESCRIPTORS.saslMechanisms, 1, () => out.symbols(mechanisms));
}

/** Asks for the response that a `sasl-init` left out. */
export function encodeSaslChallenge(): Buffer {
  return encodeFrame(SASL_FRAME, 0, DESCRIPTORS.saslChallenge, 1, () => out.binaryHead(0));
}

export function encodeSaslOutcome(code: number): Buffer {
  return encodeFrame(SASL_FRAME, 0, DESCRIPTORS.saslOutcome, 1, () => out.ubyte(code));
}

export function encodeOpen(open: OpenAnswer): Buffer {
  return encodeFrame(AMQP_FRAME, 0, DESCRIPTORS.open, 10, () => {
    out.string(open.containerId).null().uint(open.maxFrameBytes).ushort(open.channelMax).uint(open.idleTimeoutMs);
    out.null().null().symbols(open.capabilities).null().value(open.properties);
  });
}

export function encodeBegin(
  channel: number,
  remoteChannel: number,
  windows: SessionWindows,
  handleMax: number,
): Buffer {
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.begin, 5, () =>
    out.ushort(remoteChannel).uint(windows.nextOutgoingId).uint(windows.incomingWindow).uint(MAX_UINT).uint(handleMax),
  );
}

export function encodeAttach(channel: number, attach: AttachAnswer): Buffer {
  const { isReceiver, terminus, clientTerminus, properties } = attach;
  const repeatClients = (): unknown => (clientTerminus.length > 0 ? out.raw(clientTerminus) : out.null());
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.attach, properties ? 14 : 11, () => {
    out.string(attach.name).uint(attach.handle).boolean(isReceiver);
    out.ubyte(SETTLE_MODES.indexOf(attach.settleMode)).ubyte(RECEIVER_SETTLES_FIRST);
    if (isReceiver) repeatClients();
    if (terminus) writeTerminus(terminus, isReceiver);
    else out.null();
    if (!isReceiver) repeatClients();
    out.null().null();
    // A sender says where its delivery count starts, and a receiver how large a message may be.
    if (isReceiver) out.null().ulong(attach.maxMessageBytes);
    else out.uint(0).null();
    if (properties) out.null().null().value(properties);
  });
}

export function encodeFlow(channel: number, windows: SessionWindows, link?: LinkFlow): Buffer {
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.flow, link ? 9 : 4, () => {
    out.uint(windows.nextIncomingId).uint(windows.incomingWindow).uint(windows.nextOutgoingId).uint(MAX_UINT);
    if (!link) return;
    out.uint(link.handle).uint(link.deliveryCount).uint(link.credit);
    out.uint(Math.min(link.available ?? 0, MAX_UINT)).boolean(link.drain ?? false);
  });
}

/** Settles one of a publisher's deliveries. Only a rejection can have an error. */
export function encodeRefusal(
  channel: number,
  deliveryId: number,
  outcome: "released" | "rejected",
  error?: ErrorFields,
): Buffer {
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.disposition, 5, () => {
    out.boolean(true).uint(deliveryId).null().boolean(true);
    if (error) composite(DESCRIPTORS.rejected, 1, () => writeError(error));
    else out.descriptor(DESCRIPTORS[outcome]).emptyList();
  });
}

/** Settles deliveries whose receiver has left that to the broker. `outcome` is the descriptor of the one that it gave. */
export function encodeSettled(channel: number, first: number, last: number, outcome: number): Buffer {
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.disposition, 5, () =>
    out.boolean(false).uint(first).uint(last).boolean(true).descriptor(outcome).emptyList(),
  );
}

export function encodeDetach(channel: number, handle: number, isClosed: boolean, error?: ErrorFields): Buffer {
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.detach, 3, () => {
    out.uint(handle).boolean(isClosed);
    writeError(error);
  });
}

export function encodeEnd(channel: number, error?: ErrorFields): Buffer {
  return encodeFrame(AMQP_FRAME, channel, DESCRIPTORS.end, 1, () => writeError(error));
}

export function encodeClose(error?: ErrorFields): Buffer {
  return encodeFrame(AMQP_FRAME, 0, DESCRIPTORS.close, 1, () => writeError(error));
}

/** A source has no filter, since none is applied, and says that a delivery which is never settled is released. */
function writeTerminus(terminus: Terminus, isTarget: boolean): void {
  const { address, expiryPolicy, capabilities } = terminus;
  composite(isTarget ? DESCRIPTORS.target : DESCRIPTORS.source, isTarget ? 7 : 11, () => {
    if (address === undefined) out.null();
    else out.string(address);
    out.uint(terminus.durable);
    if (expiryPolicy === undefined) out.null();
    else out.symbol(expiryPolicy);
    out.uint(terminus.timeoutSeconds).boolean(terminus.isDynamic);
    if (terminus.isDynamic) writeDynamicNodeProperties();
    else out.null();
    if (!isTarget) out.symbol("move").null().descriptor(DESCRIPTORS.released).emptyList().symbols(OUTCOMES);
    if (capabilities.length > 0) out.symbols(capabilities);
    else out.null();
  });
}

function writeDynamicNodeProperties(): void {
  const mark = out.beginMap();
  out.symbol("lifetime-policy").descriptor(DELETE_ON_CLOSE).emptyList();
  out.symbol("supported-dist-modes").symbols(["move"]);
  out.endMap(mark, 2);
}

function writeError(error: ErrorFields | undefined): void {
  if (error) composite(DESCRIPTORS.error, 2, () => out.symbol(error.condition).string(error.description));
  else out.null();
}

function composite(descriptor: number, fieldCount: number, writeFields: (out: ValueEncoder) => unknown): void {
  const mark = out.descriptor(descriptor).beginList();
  writeFields(out);
  out.endList(mark, fieldCount);
}

export function encodeFrame(
  type: number,
  channel: number,
  descriptor: number,
  count: number,
  writeFields: (out: ValueEncoder) => unknown,
): Buffer {
  const { output } = out.clear();
  output.extend(FRAME_HEAD_BYTES);
  composite(descriptor, count, writeFields);
  writeFrameHead(output.bytes, 0, output.length, type, channel);
  return out.finish();
}
