import { hash } from "node:crypto";
import { DELIVERY_TIME_HEADER_BYTES } from "../../../amqp/properties.ts";
import { PropertyList } from "../../../amqp/property-list.ts";
import {
  annotationKeyOf,
  annotationOfHeader,
  CC_ANNOTATION,
  headerOf,
  headersOf,
} from "../../../amqp10/message/headers.ts";
import {
  copyEntries,
  type HeaderFields,
  isWholeMap,
  withAnnotationChanges,
  withoutTtl,
} from "../../../amqp10/message/rewriting.ts";
import { findEntry, SectionScan } from "../../../amqp10/message/sections.ts";
import { toShown } from "../../../amqp10/message/shown.ts";
import { toBasic } from "../../../amqp10/message/to-basic.ts";
import type { ValueEncoder } from "../../../amqp10/types/encoder.ts";
import { fieldOfValue } from "../../../amqp10/types/fields.ts";
import type { AmqpValue } from "../../../amqp10/types/value.ts";
import type { MessageEncoding, ScannedProperties, SectionSource } from "./encoding.ts";

const CC_KEY: Buffer = Buffer.from(CC_ANNOTATION);
const NO_BODY: Buffer = Buffer.alloc(0);

class MetadataScan extends SectionScan implements ScannedProperties {
  hasRoutingHeaders = false;
  hasDeliveryTime = false;

  scan(bytes: Buffer, start: number, end: number): this {
    const { annotationsAt, applicationPropertiesAt } = this.locate(bytes, start, end);
    this.hasRoutingHeaders = findEntry(bytes, annotationsAt, CC_KEY) !== undefined;
    this.hasDeliveryTime =
      findEntry(bytes, annotationsAt, DELIVERY_TIME_HEADER_BYTES) !== undefined ||
      findEntry(bytes, applicationPropertiesAt, DELIVERY_TIME_HEADER_BYTES) !== undefined;
    return this;
  }

  ttlMsIn(): number | undefined {
    return this.ttlMs;
  }

  /** Some clients send an empty one for none. */
  userIdIn(bytes: Buffer): string | undefined {
    return this.property(bytes, "userId")?.binary().toString() || undefined;
  }

  repliesTo(): boolean {
    return false;
  }
}

/** All but the header and the annotations go out as they are stored. */
class StoredSections implements SectionSource {
  readonly header: HeaderFields;
  readonly restAt: number;
  readonly variant = 0;
  readonly #bytes: Buffer;
  readonly #annotationsAt: number;

  constructor(bytes: Buffer, located: SectionScan) {
    this.header = located;
    this.restAt = located.bareStart;
    this.#bytes = bytes;
    this.#annotationsAt = located.annotationsAt;
  }

  writeAnnotations(out: ValueEncoder, omittedKeys: readonly Buffer[]): number {
    return copyEntries(out, this.#bytes, this.#annotationsAt, omittedKeys);
  }

  writeBareHead(): void {}
}

/** Each has its own, since the result of a scan or of `sections` stays in use while headers are looked up. */
const [scan, outgoing, lookup] = [new MetadataScan(), new SectionScan(), new SectionScan()];

/** The properties are the message's metadata, as `amqp10/message/sections.ts` describes it, and the body is the rest. */
export const AMQP_10_ENCODING: MessageEncoding = {
  code: 1,
  isBasic: false,
  scan: (bytes, start, end) => scan.scan(bytes, start, end),
  header: (bytes, start, end, name) => headerOf(bytes, lookup.locate(bytes, start, end), name),

  groupId(bytes, start, end) {
    const input = lookup.locate(bytes, start, end).property(bytes, "groupId");
    return input && fieldOfValue(input.checkedValue());
  },

  headers: (metadata) => headersOf(metadata, lookup.locate(metadata, 0, metadata.length)),

  basicProperties(metadata) {
    const list = PropertyList.decode(toBasic(metadata, NO_BODY, Number.POSITIVE_INFINITY).properties);
    lookup.locate(metadata, 0, metadata.length);
    // Ids that are binary or long have no such property, and would all go to one destination.
    for (const name of ["messageId", "correlationId"] as const) {
      const id = list.values.has(name) ? undefined : lookup.property(metadata, name);
      if (id) list.setText(name, hash("sha256", metadata.subarray(id.contentAt(), id.at)));
    }
    return list.encode();
  },

  withHeaders(metadata, changes) {
    const annotations = new Map<string, AmqpValue | undefined>();
    for (const [name, field] of changes) {
      const key = annotationKeyOf(name);
      if (key !== undefined) annotations.set(key, field && annotationOfHeader(name, field));
    }
    return annotations.size === 0 ? metadata : withAnnotationChanges(metadata, annotations);
  },

  canAppendHeaders: () => false,

  withAnnotations(metadata, changes) {
    const changed = withAnnotationChanges(metadata, changes);
    return isWholeMap(changed, lookup.locate(changed, 0, changed.length).annotationsAt) ? changed : metadata;
  },

  withoutTtl(metadata) {
    const { ttlMs } = lookup.locate(metadata, 0, metadata.length);
    if (ttlMs === undefined) return { properties: metadata, expiration: undefined };
    return { properties: withoutTtl(metadata), expiration: Buffer.from(String(ttlMs)) };
  },

  basicContent: (metadata, body, maxBytes = Number.POSITIVE_INFINITY) => toBasic(metadata, body, maxBytes),
  shownContent: toShown,
  sections: (bytes, start, end) => new StoredSections(bytes, outgoing.locate(bytes, start, end)),
};
