import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import type { QueueCommand } from "../state/commands.ts";
import type { LiveIds, SectionKind, StateSection } from "../state/section.ts";
import type { AddedAnnotations, Modified } from "./modification.ts";

const BYTES_PER_RUN = 4;
/** About what an entry of a map and the head of a string take. */
const ENTRY_OVERHEAD_BYTES = 64;

/** The memory that a message's annotations take. */
export function costOf(annotations: AddedAnnotations): number {
  return annotations === "" ? 0 : annotations.length + ENTRY_OVERHEAD_BYTES;
}

/** What consumers have said of a queue's messages with the outcome `modified`. */
export class ModificationSection implements StateSection {
  annotationBytes = 0;
  readonly #failedCounts = new RangeMap();
  readonly #annotations = new Map<number, AddedAnnotations>();

  get isEmpty(): boolean {
    return this.#failedCounts.size === 0 && this.#annotations.size === 0;
  }

  get checkpointBytes(): number {
    return BYTES_PER_RUN * this.#failedCounts.runCount + this.annotationBytes;
  }

  get(id: number): Modified {
    return { failedCount: this.#failedCounts.get(id), annotations: this.#annotations.get(id) ?? "" };
  }

  apply(command: QueueCommand, live: LiveIds): void {
    if (command.kind !== "modify") return;
    live.forEachLive(command.ids, (from, to) => {
      this.#failedCounts.set(from, to, command.failedCount);
      for (let id = from; id < to; id++) this.#annotate(id, command.annotations);
    });
  }

  remove(from: number, to: number): void {
    if (this.#failedCounts.size > 0) this.#failedCounts.set(from, to, 0);
    if (to - from <= this.#annotations.size) for (let id = from; id < to; id++) this.#annotate(id, "");
    else for (const id of this.#annotations.keys()) if (from <= id && id < to) this.#annotate(id, "");
  }

  encode(out: Encoder): void {
    this.#failedCounts.encode(out);
    const entries = [...this.#annotations].sort(([a], [b]) => a - b);
    out.list(entries, ([id, annotations]) => out.integer(id).bytes(Buffer.from(annotations, "base64")));
  }

  decode(input: Decoder): void {
    this.#failedCounts.decode(input);
    input.list(() => this.#annotate(input.integer(), input.bytes().toString("base64")));
  }

  #annotate(id: number, annotations: AddedAnnotations): void {
    this.annotationBytes += costOf(annotations) - costOf(this.#annotations.get(id) ?? "");
    if (annotations === "") this.#annotations.delete(id);
    else this.#annotations.set(id, annotations);
  }
}

export const MODIFICATIONS: SectionKind<ModificationSection> = {
  tag: 4,
  isNeededBy: (command) => command.kind === "modify",
  create: () => new ModificationSection(),
};
