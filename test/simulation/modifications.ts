import { mapValue } from "../../src/amqp10/types/value.ts";
import { QueueClient } from "../../src/groups/client/queue-client.ts";
import { decodeAnnotations } from "../../src/queue/message/annotations.ts";

const NOTE = Buffer.from("x-note");
const ANNOTATIONS = mapValue("symbol", { [NOTE]: { type: "int", value: 1 } });

/** The judge of the run that is under way. */
let judge = null;

// In a run with this feature, whatever a consumer returns or rejects reaches a quorum queue as the outcome `modified`.
const { settle } = QueueClient.prototype;
QueueClient.prototype.settle = function (from, to, disposition) {
  const isModified =
    judge?.isOn && this.behaviour.isReplicated && !this.isGone && disposition !== "ack" && disposition !== "release";
  if (!isModified) return settle.call(this, from, to, disposition);
  const outcome = { deliveryFailed: disposition !== "nack", undeliverableHere: disposition === "discard" };
  this.modify(from, to, { ...outcome, annotations: ANNOTATIONS });
};

/** Checks that a modification, once it is committed, is in every later delivery by any leader. */
export class ModificationJudge {
  #world;
  /** By queue and id, the highest count of failures that has been committed. */
  #committed = new Map();

  constructor(world) {
    this.#world = world;
    judge = this;
  }

  get isOn() {
    return this.#world.features.has("modifications");
  }

  applying({ record }, { ids, failedCount }) {
    ids.forEachId((id) => {
      const key = `${record.id} ${id}`;
      this.#committed.set(key, Math.max(failedCount, this.#committed.get(key) ?? 0));
    });
  }

  dispatched({ record }, id, view) {
    const committed = this.#committed.get(`${record.id} ${id}`);
    if (committed === undefined) return;
    const { failedCount = 0 } = decodeAnnotations(view.annotations);
    const isKept = failedCount >= committed && view.header(NOTE) !== undefined;
    this.#world.demand(
      isKept,
      "a modification is kept",
      `${record.name}: ${id} has ${failedCount} of ${committed} failures`,
    );
    this.#world.count("modifiedDeliveries");
  }
}
