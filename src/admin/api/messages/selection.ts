// How a request says which messages it means. A query and a JSON body use the same names.
import { z } from "zod";
import { whole } from "../../../broker/definitions/shapes.ts";
import { type HeaderFilter, MESSAGE_STATES, type MessageFilter } from "../../../queue/message/filter.ts";
import { DEATHS } from "../../../queue/rules.ts";

const MAX_HEADER_FILTERS = 16;
const MAX_TEXT_LENGTH = 4096;
const NOT_A_TIME = "must be a time such as 2026-03-01T09:30:00Z, or milliseconds since 1970";

const text = z.string().max(MAX_TEXT_LENGTH);
const isoTime = z.union([z.iso.datetime({ offset: true }), z.iso.date()]).transform(Date.parse);
const time = z.union([whole, isoTime], NOT_A_TIME);
const headers = z
  .preprocess((given) => (Array.isArray(given) ? given : [given]), z.array(text).max(MAX_HEADER_FILTERS))
  .transform((all) => all.map(headerFilterOf));

export const messageId: z.ZodType<number> = whole.pipe(z.int().min(1));

/** It is strict, since a misspelt filter would select every message. */
export const filterShape = z
  .strictObject({
    contains: text,
    header: headers,
    routing_key: text,
    reason: z.enum(DEATHS),
    origin: text,
    since: time,
    until: time,
    state: z.enum(MESSAGE_STATES),
  })
  .partial();

export function filterOf(given: z.output<typeof filterShape>): MessageFilter {
  const { contains, header, routing_key, reason, origin, since, until, state } = given;
  return { contains, headers: header, routingKey: routing_key, reason, origin, sinceMs: since, untilMs: until, state };
}

function headerFilterOf(given: string): HeaderFilter {
  const at = given.indexOf("=");
  return at < 0 ? { name: given } : { name: given.slice(0, at), value: given.slice(at + 1) };
}
