import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { LeaderContext } from "../leader/context.ts";
import { type Modification, type Modified, mergeAnnotations } from "./modification.ts";
import { costOf, MODIFICATIONS } from "./modification-section.ts";

/** The most memory that the added annotations of one queue may take on each member. */
export const QUEUE_ANNOTATIONS_MAX_BYTES: number = 8 * 1024 * 1024;

const UNMODIFIED: Modified = { failedCount: 0, annotations: "" };

/** A leader's modifications. It knows each at once, so that the next delivery need not wait for the log. */
export class Modifier {
  readonly #context: LeaderContext;
  /** What the state does not have yet. */
  readonly #unapplied = new Map<number, Modified>();
  #unappliedBytes = 0;
  #unlogged = new Map<number, Modified>();

  constructor(context: LeaderContext) {
    this.#context = context;
  }

  get(id: number): Modified {
    return this.#unapplied.get(id) ?? this.#context.state.sections.get(MODIFICATIONS)?.get(id) ?? UNMODIFIED;
  }

  add(ids: IdRanges, { isFailed, annotations: later }: Modification): void {
    const storedBytes = this.#context.state.sections.get(MODIFICATIONS)?.annotationBytes ?? 0;
    let last: { readonly earlier: string; readonly merged: string } | undefined;
    ids.forEachId((id) => {
      const { failedCount, annotations: earlier } = this.get(id);
      if (last?.earlier !== earlier) last = { earlier, merged: mergeAnnotations(earlier, later) };
      const { merged } = last;
      const hasRoom = storedBytes + this.#unappliedBytes + costOf(merged) <= QUEUE_ANNOTATIONS_MAX_BYTES;
      const annotations = hasRoom || merged.length <= earlier.length ? merged : earlier;
      const modified = { failedCount: failedCount + Number(isFailed), annotations };
      this.#forget(id);
      this.#unapplied.set(id, modified);
      this.#unappliedBytes += costOf(annotations);
      this.#unlogged.set(id, modified);
    });
  }

  /** Logs what has been added. Messages that follow each other and have come to the same share a command. */
  flush(): void {
    const logged = this.#unlogged;
    if (logged.size === 0) return;
    this.#unlogged = new Map();
    const commands: (Modified & { readonly ids: IdRanges })[] = [];
    for (const [id, modified] of logged) {
      const last = commands.at(-1);
      if (last?.failedCount === modified.failedCount && last.annotations === modified.annotations) last.ids.add(id);
      else commands.push({ ...modified, ids: new IdRanges([id, id + 1]) });
    }
    const { journal } = this.#context;
    for (const command of commands) journal.write({ kind: "modify", ...command }, undefined, () => {});
    journal.afterWrites(() => {
      for (const [id, modified] of logged) if (this.#unapplied.get(id) === modified) this.#forget(id);
    });
  }

  #forget(id: number): void {
    this.#unappliedBytes -= costOf(this.#unapplied.get(id)?.annotations ?? "");
    this.#unapplied.delete(id);
  }
}
