import { mapValue } from "../../src/amqp10/types/value.ts";
import { decodeAnnotations } from "../../src/queue/message/annotations.ts";

const NOTE = Buffer.from("x-note");
/** What a consumer may add to a message with the outcome `modified`. */
export const ANNOTATIONS = mapValue("symbol", { [NOTE]: { type: "int", value: 1 } });

/** Checks that a modification, once it is committed, is in every later delivery by any leader. */
export class ModificationJudge {
  #world;
  /** By queue and id, the highest count of failures that has been committed, and whether the note has. */
  #committed = new Map();

  constructor(world) {
    this.#world = world;
  }

  applying({ record }, { ids, failedCount, annotations }) {
    ids.forEachId((id) => {
      const key = `${record.id} ${id}`;
      const { failures = 0, hasNote } = this.#committed.get(key) ?? {};
      this.#committed.set(key, { failures: Math.max(failedCount, failures), hasNote: hasNote || annotations !== "" });
    });
  }

  dispatched({ record }, id, view) {
    const committed = this.#committed.get(`${record.id} ${id}`);
    if (committed === undefined) return;
    const { failedCount = 0 } = decodeAnnotations(view.annotations);
    const isKept = failedCount >= committed.failures && (!committed.hasNote || view.header(NOTE) !== undefined);
    this.#world.demand(
      isKept,
      "a modification is kept",
      `${record.name}: ${id} has ${failedCount} of ${committed.failures} failures`,
    );
    this.#world.count("modifiedDeliveries");
  }
}
