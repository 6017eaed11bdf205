// Reads the performatives that a client sends. Each function begins behind the descriptor, and throws a `DecodeError`.
// Nothing in a result shares the decoder's memory.

import { DecodeError } from "../types/decode-error.ts";
import type { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import { type AmqpValue, textOfValue } from "../types/value.ts";
import { MAX_UINT, SETTLE_MODES, type SettleMode } from "./constants.ts";

const MAX_USHORT = 0xffff;
const RECEIVER_SETTLES_SECOND = 1;

export interface SaslInit {
  readonly mechanism: string;
  readonly response: Buffer | undefined;
}

export interface OpenFrame {
  readonly containerId: string;
  readonly hostname: string | undefined;
  readonly maxFrameBytes: number;
  readonly channelMax: number;
  /** 0 if the client has none. */
  readonly idleTimeoutMs: number;
  readonly properties: AmqpValue | undefined;
}

export interface BeginFrame {
  /** Set only by a peer that answers a begin. */
  readonly remoteChannel: number | undefined;
  readonly nextOutgoingId: number;
  readonly incomingWindow: number;
  readonly outgoingWindow: number;
  readonly handleMax: number;
}

/** A source or a target. */
export interface Terminus {
  /** Which of the two it is, or a transaction coordinator. */
  readonly descriptor: number;
  readonly address: string | undefined;
  readonly durable: number;
  readonly expiryPolicy: string | undefined;
  readonly timeoutSeconds: number;
  readonly isDynamic: boolean;
  /** Whether a source asks for copies, and so for messages to stay in their queue. */
  readonly isBrowsing: boolean;
  readonly capabilities: readonly string[];
}

export interface AttachFrame {
  readonly name: string;
  readonly handle: number;
  /** Whether the client receives on the link. */
  readonly isReceiver: boolean;
  readonly settleMode: SettleMode;
  readonly settlesSecond: boolean;
  /** The broker's end: the source if the client receives, and the target if it sends. */
  readonly terminus: Terminus | undefined;
  /** The client's own end, encoded. It is only repeated, since clients put all sorts of things there. */
  readonly ownTerminus: Buffer;
  readonly initialDeliveryCount: number;
  /** 0 means no limit. */
  readonly maxMessageBytes: number;
  readonly properties: AmqpValue | undefined;
}

export interface FlowFrame {
  readonly nextIncomingId: number | undefined;
  readonly incomingWindow: number;
  readonly outgoingWindow: number;
  /** Undefined if the flow is only about the session. */
  readonly handle: number | undefined;
  readonly deliveryCount: number | undefined;
  readonly linkCredit: number | undefined;
  readonly drain: boolean;
  readonly echo: boolean;
}

export interface DetachFrame {
  readonly handle: number;
  readonly isClosed: boolean;
}

export function readSaslInit(input: ValueDecoder): SaslInit {
  input.enterList();
  const mechanism = input.symbol();
  return { mechanism, response: input.absent() ? undefined : Buffer.from(input.binary()) };
}

export function readSaslResponse(input: ValueDecoder): Buffer {
  input.enterList();
  return Buffer.from(input.binary());
}

export function readOpen(input: ValueDecoder): OpenFrame {
  input.enterList();
  const containerId = input.absent() ? "" : input.string();
  const hostname = input.absent() ? undefined : input.string();
  const maxFrameBytes = uintOr(input, MAX_UINT);
  const channelMax = input.absent() ? MAX_USHORT : input.ushort();
  const idleTimeoutMs = uintOr(input, 0);
  // Locales in both directions, and the capabilities that it offers and desires.
  skipFields(input, 4);
  return { containerId, hostname, maxFrameBytes, channelMax, idleTimeoutMs, properties: optionalValue(input) };
}

export function readBegin(input: ValueDecoder): BeginFrame {
  input.enterList();
  return {
    remoteChannel: input.absent() ? undefined : input.ushort(),
    nextOutgoingId: input.uint(),
    incomingWindow: input.uint(),
    outgoingWindow: input.uint(),
    handleMax: uintOr(input, MAX_UINT),
  };
}

export function readAttach(input: ValueDecoder): AttachFrame {
  input.enterList();
  const name = input.string();
  const handle = input.uint();
  const isReceiver = input.boolean();
  const settleMode = input.absent() ? "mixed" : SETTLE_MODES[input.ubyte()];
  if (!settleMode) throw new DecodeError("an attach has an unknown snd-settle-mode");
  const settlesSecond = !input.absent() && input.ubyte() === RECEIVER_SETTLES_SECOND;
  const source = isReceiver ? readTerminus(input) : undefined;
  const ownTerminus = encodedValue(input);
  const terminus = isReceiver ? source : readTerminus(input);
  // What was unsettled when the link was last attached, and whether that is all. No link is resumed.
  skipFields(input, 2);
  const initialDeliveryCount = uintOr(input, 0);
  const maxMessageBytes = input.absent() ? 0 : input.ulong();
  // The capabilities that it offers and desires.
  skipFields(input, 2);
  const link = { name, handle, isReceiver, settleMode, settlesSecond, terminus, ownTerminus };
  return { ...link, initialDeliveryCount, maxMessageBytes, properties: optionalValue(input) };
}

export function readFlow(input: ValueDecoder): FlowFrame {
  input.enterList();
  const nextIncomingId = uintOr(input, undefined);
  const incomingWindow = input.uint();
  // The next outgoing id, which the transfers themselves have shown.
  input.skip();
  const outgoingWindow = input.uint();
  const handle = uintOr(input, undefined);
  const deliveryCount = uintOr(input, undefined);
  const linkCredit = uintOr(input, undefined);
  // How many messages it has available.
  input.skip();
  const drain = flag(input);
  return {
    nextIncomingId,
    incomingWindow,
    outgoingWindow,
    handle,
    deliveryCount,
    linkCredit,
    drain,
    echo: flag(input),
  };
}

export function readDetach(input: ValueDecoder): DetachFrame {
  input.enterList();
  return { handle: input.uint(), isClosed: flag(input) };
}

/** Reads a boolean field whose default is false. */
export function flag(input: ValueDecoder): boolean {
  return !input.absent() && input.boolean();
}

function readTerminus(input: ValueDecoder): Terminus | undefined {
  if (input.absent()) return undefined;
  const descriptor = input.descriptor();
  const outerEnd = input.enterList();
  // A coordinator has other fields, which all read as absent from the end of its list.
  if (descriptor !== DESCRIPTORS.source && descriptor !== DESCRIPTORS.target) input.at = input.end;
  const address = input.absent() ? undefined : input.nextType === "symbol" ? input.symbol() : input.string();
  const durable = uintOr(input, 0);
  const expiryPolicy = input.absent() ? undefined : input.symbol();
  const timeoutSeconds = uintOr(input, 0);
  const isDynamic = flag(input);
  // The properties of a dynamic node.
  input.skip();
  const isSource = descriptor === DESCRIPTORS.source;
  const isBrowsing = isSource && !input.absent() && textOfValue(input.value()) === "copy";
  // Its filter, default outcome and outcomes.
  if (isSource) skipFields(input, 3);
  const capabilities = input.symbols();
  input.leave(outerEnd);
  return { descriptor, address, durable, expiryPolicy, timeoutSeconds, isDynamic, isBrowsing, capabilities };
}

function uintOr<Default>(input: ValueDecoder, absent: Default): number | Default {
  return input.absent() ? absent : input.uint();
}

function optionalValue(input: ValueDecoder): AmqpValue | undefined {
  return input.absent() ? undefined : input.value();
}

/** Empty at the end of a list. */
function encodedValue(input: ValueDecoder): Buffer {
  const start = input.at;
  if (!input.isAtEnd) input.check();
  return Buffer.from(input.bytes.subarray(start, input.at));
}

function skipFields(input: ValueDecoder, count: number): void {
  for (let left = count; left > 0; left--) input.skip();
}
