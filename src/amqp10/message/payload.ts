// Checks the payload of a transfer, so that no consumer is sent bytes that it cannot parse.
import { BINARY_8, WIDE } from "../types/codes.ts";
import { DecodeError } from "../types/decode-error.ts";
import { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import type { AmqpValue } from "../types/value.ts";

/** The most that the sections before the body may take. It is what one frame of AMQP 0-9-1 has for properties. */
export const METADATA_MAX_BYTES: number = 128 * 1024;

/** A code and a size of four bytes. */
const WIDE_HEAD_BYTES = 5;

type Types = readonly AmqpValue["type"][];

const ID: Types = ["string", "uuid", "ulong", "binary"];
const TEXT: Types = ["string", "symbol"];
const ANNOTATION_KEY: Types = ["symbol", "ulong", "string"];

const HEADER_FIELDS = Object.entries<Types>({
  durable: ["boolean"],
  priority: ["ubyte"],
  ttl: ["uint"],
  "first-acquirer": ["boolean"],
  "delivery-count": ["uint"],
});

const PROPERTY_FIELDS = Object.entries<Types>({
  "message-id": ID,
  "user-id": ["binary"],
  to: TEXT,
  subject: TEXT,
  "reply-to": TEXT,
  "correlation-id": ID,
  "content-type": TEXT,
  "content-encoding": TEXT,
  "absolute-expiry-time": ["timestamp"],
  "creation-time": ["timestamp"],
  "group-id": TEXT,
  "group-sequence": ["uint"],
  "reply-to-group-id": TEXT,
});

/** By descriptor, from that of the header on. This is also the order in which they must come. */
const SECTION_NAMES = [
  "header",
  "delivery-annotations",
  "message-annotations",
  "properties",
  "application-properties",
  "data",
  "amqp-sequence",
  "amqp-value",
  "footer",
];

export interface PayloadLayout {
  /** Equal if there are none. */
  readonly deliveryAnnotationsAt: number;
  readonly deliveryAnnotationsEnd: number;
  /** Where the metadata ends. Anything from here to the body is a footer that has come too early. */
  readonly metadataEnd: number;
  /** Where the first section of the body begins. */
  readonly bodySectionsAt: number;
  /** Where the data begins, if the payload ends with its only data section. Otherwise it is `bodySectionsAt`. */
  readonly bodyAt: number;
}

/** Throws a `DecodeError` unless the bytes are one whole message. */
export function checkPayload(bytes: Buffer, start: number, end: number): PayloadLayout {
  const input = new ValueDecoder(bytes, start, end);
  let deliveryAnnotationsAt = start;
  let deliveryAnnotationsEnd = start;
  let footerAt = -1;
  let bodySectionsAt = -1;
  let bodyAt = -1;
  for (let previous = 0; !input.isAtEnd; ) {
    const sectionAt = input.at;
    const isAfterEarlyFooter = footerAt !== -1 && bodySectionsAt === -1;
    const section = nextSection(input, previous, isAfterEarlyFooter);
    const contentAt = checkSection(input, section);
    if (section === DESCRIPTORS.deliveryAnnotations) {
      deliveryAnnotationsAt = sectionAt;
      deliveryAnnotationsEnd = input.at;
    } else if (section === DESCRIPTORS.footer) {
      if (footerAt !== -1) throw new DecodeError("the message has two footers");
      footerAt = sectionAt;
    } else if (isBody(section) && bodySectionsAt === -1) {
      bodySectionsAt = sectionAt;
      bodyAt = section === DESCRIPTORS.data && input.isAtEnd && footerAt === -1 ? contentAt : sectionAt;
    }
    previous = section;
  }
  if (bodySectionsAt === -1) throw new DecodeError("the message has no body: no data, amqp-sequence or amqp-value");
  if (bodySectionsAt - start > METADATA_MAX_BYTES) {
    throw new DecodeError(`the sections before the message's body take more than ${METADATA_MAX_BYTES} bytes`);
  }
  const metadataEnd = footerAt === -1 ? bodyAt : Math.min(footerAt, bodyAt);
  return { deliveryAnnotationsAt, deliveryAnnotationsEnd, metadataEnd, bodySectionsAt, bodyAt };
}

/** Whether the bytes are the body sections of a message, with nothing before them. */
export function isEncodedBody(bytes: Buffer, start: number, end: number): boolean {
  return unlessMalformed(() => checkPayload(bytes, start, end).bodySectionsAt === start) ?? false;
}

/**
 * The size that a payload will probably have, going by its first part: up to the end of its first section of the body,
 * or at least the size of that part. The sender may not keep to it.
 */
export function announcedPayloadBytes(bytes: Buffer, start: number, end: number): number {
  const input = new ValueDecoder(bytes, start, end);
  const isAtBody = unlessMalformed(() => {
    while (!isBody(input.descriptor())) input.skip();
    return true;
  });
  const contentAt = input.at + WIDE_HEAD_BYTES;
  const code = isAtBody && contentAt <= end ? (bytes[input.at] as number) : 0;
  const announcedEnd = code >= BINARY_8 && code & WIDE ? contentAt + bytes.readUInt32BE(input.at + 1) : end;
  return Math.max(announcedEnd, end) - start;
}

/** Returns undefined in place of throwing a `DecodeError`. */
export function unlessMalformed<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

function isBody(section: number): boolean {
  return section >= DESCRIPTORS.data && section <= DESCRIPTORS.amqpValue;
}

function nameOf(section: number): string | undefined {
  return SECTION_NAMES[section - DESCRIPTORS.header];
}

/** The footer belongs last, but rhea sends it just before the body. */
function nextSection(input: ValueDecoder, previous: number, isAfterEarlyFooter: boolean): number {
  const section = input.nextType === "described" ? input.descriptor() : 0;
  if (nameOf(section) === undefined) throw new DecodeError("the message has a value that is not a section");
  const mayRepeat = section === DESCRIPTORS.data || section === DESCRIPTORS.amqpSequence;
  const isInOrder = section === previous ? mayRepeat : section > previous && !(isBody(section) && isBody(previous));
  if (isInOrder || (isAfterEarlyFooter && isBody(section))) return section;
  throw new DecodeError(`the message's section ${nameOf(section)} may not follow ${nameOf(previous)}`);
}

/** For a data section, it returns where the data begins. */
function checkSection(input: ValueDecoder, section: number): number {
  try {
    if (section === DESCRIPTORS.data) return input.binaryAt();
    if (section === DESCRIPTORS.header) checkFields(input, HEADER_FIELDS);
    else if (section === DESCRIPTORS.properties) checkFields(input, PROPERTY_FIELDS);
    else if (section === DESCRIPTORS.amqpValue) input.check();
    else if (section === DESCRIPTORS.amqpSequence) checkFields(input, []);
    else checkMap(input, section === DESCRIPTORS.applicationProperties ? TEXT : ANNOTATION_KEY);
    return input.at;
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    throw new DecodeError(`the message's section ${nameOf(section)} is malformed: ${error.explanation}`);
  }
}

/** Items beyond `fields` may be of any type. */
function checkFields(input: ValueDecoder, fields: readonly (readonly [name: string, types: Types])[]): void {
  const count = input.listHeader();
  const outerEnd = input.confine();
  for (let i = 0; i < count; i++) {
    const field = fields[i];
    const type = input.nextType;
    if (field && type !== "null" && !field[1].includes(type)) throw wrongType(field[0], type, field[1]);
    input.check(1);
  }
  input.leaveExactly(outerEnd);
}

function checkMap(input: ValueDecoder, keyTypes: Types): void {
  const pairs = input.mapHeader();
  const outerEnd = input.confine();
  for (let left = pairs; left > 0; left--) {
    if (!keyTypes.includes(input.nextType)) throw wrongType("a key", input.nextType, keyTypes);
    input.check(1);
    input.check(1);
  }
  input.leaveExactly(outerEnd);
}

function wrongType(what: string, type: string, wanted: Types): DecodeError {
  return new DecodeError(`${what} has the type ${type}, and not ${wanted.join(" or ")}`);
}
