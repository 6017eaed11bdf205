// Reads the *metadata* of a message that has passed `checkPayload`: its header, message annotations, properties and
// application properties, each if it has them. If the body is one data section and there is no footer, the metadata
// ends with the head of that section, so that the stored body is just the data.
import { startsWith } from "../../primitives/bytes.ts";
import { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";

/** The place of each property in its list. */
export const PROPERTY_INDEXES = {
  messageId: 0,
  userId: 1,
  to: 2,
  subject: 3,
  replyTo: 4,
  correlationId: 5,
  contentType: 6,
  contentEncoding: 7,
  absoluteExpiryTime: 8,
  creationTime: 9,
  groupId: 10,
  groupSequence: 11,
  replyToGroupId: 12,
} as const;

export type SectionProperty = keyof typeof PROPERTY_INDEXES;

/**
 * Finds the sections of a message's metadata. It is reused, and keeps no buffer. Offsets that end in `At` point at a
 * section's list or map, and are -1 for an absent one.
 */
export class SectionScan {
  persistent = false;
  priority: number | undefined;
  ttlMs: number | undefined;
  annotationsAt = -1;
  propertiesAt = -1;
  applicationPropertiesAt = -1;
  /** Where what follows the header begins, and where the bare message does. */
  headerEnd = 0;
  bareStart = 0;
  /** Whether the stored body is the data of one section. Otherwise it is whole sections, with any footer. */
  isBodyPlain = false;

  locate(bytes: Buffer, start: number, end: number): this {
    const input = new ValueDecoder(bytes, start, end);
    this.persistent = this.isBodyPlain = false;
    this.priority = this.ttlMs = undefined;
    this.annotationsAt = this.propertiesAt = this.applicationPropertiesAt = -1;
    this.headerEnd = this.bareStart = start;
    while (!input.isAtEnd) {
      const section = input.descriptor();
      const { at } = input;
      this.isBodyPlain = section === DESCRIPTORS.data;
      if (this.isBodyPlain) break;
      if (section === DESCRIPTORS.header) this.#readHeader(input);
      else input.skip();
      if (section === DESCRIPTORS.messageAnnotations) this.annotationsAt = at;
      else if (section === DESCRIPTORS.properties) this.propertiesAt = at;
      else if (section === DESCRIPTORS.applicationProperties) this.applicationPropertiesAt = at;
      if (section < DESCRIPTORS.properties) this.bareStart = input.at;
    }
    return this;
  }

  /** A cursor at the value of a property, unless that is absent. */
  property(bytes: Buffer, name: SectionProperty): ValueDecoder | undefined {
    if (this.propertiesAt === -1) return undefined;
    const input = new ValueDecoder(bytes, this.propertiesAt);
    input.enterList();
    for (let left = PROPERTY_INDEXES[name]; left > 0; left--) input.skip();
    return input.absent() ? undefined : input;
  }

  #readHeader(input: ValueDecoder): void {
    const outerEnd = input.enterList();
    this.persistent = !input.absent() && input.boolean();
    this.priority = input.absent() ? undefined : input.ubyte();
    this.ttlMs = input.absent() ? undefined : input.uint();
    input.leave(outerEnd);
    this.headerEnd = input.at;
  }
}

const scan = new SectionScan();

export function textProperty(
  bytes: Buffer,
  start: number,
  end: number,
  name: "to" | "subject" | "replyTo" | "groupId",
): string | undefined {
  const input = scan.locate(bytes, start, end).property(bytes, name);
  return input && bytes.toString("utf8", input.contentAt(), input.at);
}

/** A cursor that is confined to the entries of the map at `mapAt`. At -1 it finds none. */
export function entriesAt(bytes: Buffer, mapAt: number): ValueDecoder {
  if (mapAt === -1) return new ValueDecoder();
  const input = new ValueDecoder(bytes, mapAt);
  input.mapHeader();
  input.confine();
  return input;
}

/** Whether the text that `contentAt` has just stepped over, which began at `textAt`, is `text`. */
export function hasRead({ bytes, at }: ValueDecoder, textAt: number, text: Buffer): boolean {
  return at - textAt === text.length && startsWith(bytes, textAt, text);
}

/** A cursor at the value that the map at `mapAt` has for a key, if it has one. */
export function findEntry(bytes: Buffer, mapAt: number, key: Buffer): ValueDecoder | undefined {
  if (mapAt === -1) return undefined;
  for (const input = entriesAt(bytes, mapAt); !input.isAtEnd; input.skip()) {
    if (hasRead(input, input.contentAt(), key)) return input;
  }
  return undefined;
}
