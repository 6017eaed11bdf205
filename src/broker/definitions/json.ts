// JSON that people write. An error names the place, and repeats none of the text, which may hold passwords.
import type { z } from "zod";
import { refusal } from "../../amqp/errors.ts";
import { ExactInteger, withExactIntegers } from "../../amqp/exact-json.ts";
import { FIELD_NESTING_MAX } from "../../amqp/field-table-codec.ts";

/** It bounds every recursion over what was read, and has room for the deepest table within definitions. */
const JSON_NESTING_MAX = FIELD_NESTING_MAX + 10;
const FAULTS_SHOWN = 3;
/** V8 gives either a position, or the text around the fault with this much before it. */
const CONTEXT_LENGTH = 10;
const AT_POSITION = /^(?<cause>.*?)(?: in JSON)? at position (?<position>\d+)/s;
const IN_CONTEXT = /^(?<cause>Unexpected token '(?<token>.)'), (?<isCut>\.\.\.)?"(?<context>.*)"(\.\.\.)? is not/s;

/** Undefined if there is nothing but white space. `subject` is how an error begins. */
export function readJson(bytes: Uint8Array, subject: string): unknown {
  const text = decodeText(bytes, subject);
  const json = parseJson(text, subject);
  if (isDeeperThan(JSON_NESTING_MAX, json)) throw refusal(`${subject} is nested more than ${JSON_NESTING_MAX} deep`);
  return withExactIntegers(json, text);
}

export function isDeeperThan(levels: number, json: unknown): boolean {
  if (typeof json !== "object" || json === null || json instanceof ExactInteger) return false;
  return levels === 0 || Object.values(json).some((inner) => isDeeperThan(levels - 1, inner));
}

function decodeText(bytes: Uint8Array, subject: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw refusal(`${subject} is not in UTF-8`);
  }
}

function parseJson(text: string, subject: string): unknown {
  try {
    return text.trim() === "" ? undefined : JSON.parse(text);
  } catch (error) {
    throw refusal(`${subject} is not JSON: ${explain(text, (error as Error).message)}`);
  }
}

export function conform<T>(schema: z.ZodType<T>, given: unknown, subject: string): T {
  const { success, data, error } = schema.safeParse(given);
  if (success) return data;
  const faults = error.issues.slice(0, FAULTS_SHOWN).map(({ path, message }) => {
    const place = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
    return `${place.replace(/^\./, "") || subject}: ${message}`;
  });
  throw refusal(faults.join("; "));
}

function explain(text: string, message: string): string {
  const {
    cause,
    position,
    token = "",
    isCut,
    context = "",
  } = (IN_CONTEXT.exec(message) ?? AT_POSITION.exec(message))?.groups ?? {};
  if (cause === undefined) return "it ends before a whole value";
  const at = Number(position ?? (isCut ? text.indexOf(context) + CONTEXT_LENGTH : text.indexOf(token)));
  return `line ${text.slice(0, at).split(/\r\n|\r|\n/).length}: ${cause}`;
}
