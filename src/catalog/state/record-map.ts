import { isDeepStrictEqual } from "node:util";
import { type CommandOutcome, type CommandPlan, DONE } from "../outcome.ts";
import { mapOver } from "./overlay.ts";
import type { Cost, Quota } from "./quota.ts";

export type ReadonlyRecordMap<Entry extends object> = Pick<RecordMap<Entry>, "size" | "get" | "values">;

/** Records of one kind that replace one another by key, and count against the quota. */
export class RecordMap<Entry extends object> {
  readonly #entries: Map<string, Entry>;
  readonly #quota: Quota;
  readonly #kind: Cost["kind"];
  readonly #keyOf: (entry: Entry) => string;

  /** With a `base`, it is a draft: it reads through to the base, and keeps its changes to itself. */
  constructor(quota: Quota, kind: Cost["kind"], keyOf: (entry: Entry) => string, base?: RecordMap<Entry>) {
    this.#entries = mapOver(base ? base.#entries : undefined);
    this.#quota = quota;
    this.#kind = kind;
    this.#keyOf = keyOf;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): Entry | undefined {
    return this.#entries.get(key);
  }

  values(): IterableIterator<Entry> {
    return this.#entries.values();
  }

  put(entry: Entry): void {
    const key = this.#keyOf(entry);
    this.delete(key);
    this.#entries.set(key, entry);
    this.#quota.charge(this.#costOf(entry));
  }

  delete(key: string): void {
    const entry = this.#entries.get(key);
    if (entry) this.#quota.refund(this.#costOf(entry));
    this.#entries.delete(key);
  }

  deleteWhere(shouldDelete: (entry: Entry) => boolean): void {
    for (const [key, entry] of this.#entries) if (shouldDelete(entry)) this.delete(key);
  }

  /** Throws a refusal if the quota has no room for the entry, in place of any with the same key. */
  checkRoomFor(entry: Entry): void {
    const current = this.get(this.#keyOf(entry));
    this.#quota.checkRoomFor(this.#costOf(entry), current && this.#costOf(current));
  }

  planPut(entry: Entry, outcome: CommandOutcome): CommandPlan {
    const current = this.get(this.#keyOf(entry));
    if (isDeepStrictEqual(entry, current)) return DONE;
    this.checkRoomFor(entry);
    return () => {
      this.put(entry);
      return outcome;
    };
  }

  planDelete(key: string, outcome: CommandOutcome): CommandPlan {
    if (!this.#entries.has(key)) return DONE;
    return () => {
      this.delete(key);
      return outcome;
    };
  }

  #costOf(entry: Entry): Cost {
    return { kind: this.#kind, textBytes: Buffer.byteLength(JSON.stringify(entry)) };
  }
}
