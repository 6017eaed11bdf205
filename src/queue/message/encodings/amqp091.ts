import type { FieldTable } from "../../../amqp/field-table.ts";
import { decodeHeaders, findHeader, withHeaderValue, withoutHeader } from "../../../amqp/headers.ts";
import { hasHeaderLike, headersAtOf, PropertyScan } from "../../../amqp/properties.ts";
import { PropertyList } from "../../../amqp/property-list.ts";
import { FromBasic } from "../../../amqp10/message/from-basic.ts";
import { headerOfAnnotation } from "../../../amqp10/message/headers.ts";
import type { HeaderChanges, MessageEncoding } from "./encoding.ts";

const scan = new PropertyScan();

/** The properties are the content header's flags and values, and the body is that of the content frames. */
export const AMQP_091_ENCODING: MessageEncoding = {
  code: 0,
  isBasic: true,

  scan(bytes, start, end) {
    scan.scan(bytes, start, end);
    return scan;
  },

  header(bytes, start, end, name) {
    const headersAt = headersAtOf(bytes, start, end);
    return headersAt === -1 ? undefined : findHeader(bytes, headersAt, end, name);
  },

  groupId: () => undefined,
  headers: headersOf,
  basicProperties: (properties) => properties,
  withHeaders,
  canAppendHeaders: (bytes, start, end, prefixes) => !hasHeaderLike(bytes, start, end, prefixes),

  withAnnotations(properties, changes) {
    const headers = [...changes].flatMap(([key, value]) => {
      const header = value && headerOfAnnotation(key, value);
      return header ? [header] : [];
    });
    return withHeaders(properties, new Map(headers));
  },

  withoutTtl(properties) {
    const list = PropertyList.decode(properties);
    const expiration = list.text("expiration");
    return { properties: list.values.delete("expiration") ? list.encode() : properties, expiration };
  },

  basicContent: (properties, body) => ({ properties, body }),
  shownContent: (properties, body) => ({ properties, body }),
  sections: (bytes, propertiesAt, bodyAt, end) => new FromBasic(bytes, propertiesAt, bodyAt, end),
};

function headersOf(properties: Buffer): FieldTable {
  const headersAt = headersAtOf(properties, 0, properties.length);
  return headersAt === -1 ? new Map() : decodeHeaders(properties, headersAt);
}

function withHeaders(properties: Buffer, changes: HeaderChanges): Buffer {
  const headersAt = headersAtOf(properties, 0, properties.length);
  if (changes.size === 1 && headersAt !== -1) {
    for (const [name, field] of changes) {
      const changed = field && withHeaderValue(properties, headersAt, name, field);
      if (changed) return changed;
    }
  }
  if ([...changes.values()].every((field) => !field)) {
    if (headersAt === -1) return properties;
    return [...changes.keys()].reduce((rest, name) => withoutHeader(rest, 0, rest.length, headersAt, name), properties);
  }
  const list = PropertyList.decode(properties);
  const { headers } = list;
  for (const [name, field] of changes) {
    if (field) headers.set(name, field);
    else headers.delete(name);
  }
  list.headers = headers;
  return list.encode();
}
