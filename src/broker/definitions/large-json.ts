// JSON of many megabytes, read without holding the event loop: the long lists in an object are parsed in runs.
import { randomUUID } from "node:crypto";
import { AmqpError } from "../../amqp/errors.ts";
import { pause } from "../../primitives/slices.ts";
import { readJson } from "./json.ts";

/** About a millisecond's parsing. */
const RUN_BYTES = 64 * 1024;
const [QUOTE, BACKSLASH, COMMA, LIST_START, LIST_END, OBJECT_START, OBJECT_END] = Buffer.from('"\\,[]{}');
const RUN_OPENING = Buffer.from('{"items":[');
const RUN_CLOSING = Buffer.from("]}");

/** Whole items of a list, without the commas around them. */
interface ItemRange {
  readonly start: number;
  readonly end: number;
}

/** Returns the same as `readJson`. */
export async function readLargeJson(bytes: Buffer, subject: string): Promise<unknown> {
  const runs = bytes.length > RUN_BYTES ? await findRuns(bytes) : [];
  if (runs.length === 0) return readJson(bytes, subject);
  try {
    return await readInRuns(bytes, runs, subject);
  } catch (error) {
    if (!(error instanceof AmqpError)) throw error;
    // After a syntax error the runs may be cut in the wrong places. Parse from the start to find the first error's line.
    return readJson(bytes, subject);
  }
}

/** Parses each run, and then the rest with a mark in the place of each. */
async function readInRuns(bytes: Buffer, runs: readonly ItemRange[], subject: string): Promise<object> {
  const itemsByMark = new Map<unknown, unknown[]>();
  const rest: Buffer[] = [];
  let at = 0;
  for (const { start, end } of runs) {
    const mark = randomUUID();
    const run = Buffer.concat([RUN_OPENING, bytes.subarray(start, end), RUN_CLOSING]);
    const { items } = readJson(run, subject) as { items: unknown[] };
    itemsByMark.set(mark, items);
    // A run without items is a stray comma. It gets no mark, so that parsing the rest reports it.
    rest.push(bytes.subarray(at, start), Buffer.from(items.length > 0 ? `"${mark}"` : ""));
    at = end;
    await pause();
  }
  const outline = readJson(Buffer.concat([...rest, bytes.subarray(at)]), subject) as object;
  const filled = (list: unknown[]): unknown[] => list.flatMap((item) => itemsByMark.get(item) ?? [item]);
  return Object.fromEntries(
    Object.entries(outline).map(([name, value]) => [name, Array.isArray(value) ? filled(value) : value]),
  );
}

async function findRuns(bytes: Buffer): Promise<ItemRange[]> {
  const finder = new RunFinder(bytes);
  for (let at = 0; at < bytes.length; at += RUN_BYTES) {
    finder.scanTo(Math.min(bytes.length, at + RUN_BYTES));
    await pause();
  }
  return finder.runs;
}

class RunFinder {
  readonly runs: ItemRange[] = [];
  readonly #bytes: Buffer;
  #at = 0;
  #depth = 0;
  #isInString = false;
  #isObject = false;
  /** Where the next run begins, while within one of the object's own lists. */
  #start: number | undefined;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  scanTo(end: number): void {
    for (; this.#at < end; this.#at++) {
      const byte = this.#bytes[this.#at];
      if (byte === QUOTE) this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#at += byte === BACKSLASH ? 1 : 0;
      else if (byte === LIST_START || byte === OBJECT_START) this.#enter(byte === LIST_START);
      else if (byte === LIST_END || byte === OBJECT_END) this.#depth--;
      else if (byte === COMMA && this.#depth === 2) this.#passComma();
    }
  }

  #enter(isList: boolean): void {
    this.#depth++;
    if (this.#depth === 1) this.#isObject = !isList;
    if (this.#depth === 2) this.#start = isList && this.#isObject ? this.#at + 1 : undefined;
  }

  #passComma(): void {
    if (this.#start === undefined || this.#at - this.#start < RUN_BYTES) return;
    this.runs.push({ start: this.#start, end: this.#at });
    this.#start = this.#at + 1;
  }
}
