/** A node's clock may run a little fast. */
const RATE_TOLERANCE = 1.05;

/** Holds each dispatch to the queue's delivery rate, and to the limit and the order of its message's group. */
export class FairnessJudge {
  #world;
  /** By leader, how many deliveries its rate had left at the time of the last. */
  #allowances = new Map();

  /** By queue and group, the message that was last dispatched. */
  #begun = new Map();

  constructor(world) {
    this.#world = world;
  }

  /** `stored` has the queue's messages by the ids that it gave them. */
  dispatched(replica, id, message, stored) {
    const { deliveryRate, groupLimit } = message.queue;
    if (deliveryRate) this.#checkRate(replica.leader, message);
    if (groupLimit && message.group) this.#checkGroup(replica, id, message, stored);
  }

  #checkRate(leader, { id, queue: { deliveryRate } }) {
    const world = this.#world;
    const { nowMs } = world.scheduler;
    const last = this.#allowances.get(leader) ?? { left: deliveryRate, atMs: nowMs };
    const left = Math.min(deliveryRate, last.left + ((nowMs - last.atMs) * deliveryRate * RATE_TOLERANCE) / 1000) - 1;
    this.#allowances.set(leader, { left, atMs: nowMs });
    world.demand(left > -0.5, "the delivery rate", `message ${id} is dispatched too soon`);
    if (left < 1) world.count("deliveriesAtTheRate");
  }

  #checkGroup({ state, leader }, id, { id: name, queue, group }, stored) {
    const world = this.#world;
    const begun = this.#begun.get(`${queue.name} ${group}`);
    this.#begun.set(`${queue.name} ${group}`, stored.get(id));
    let heldCount = 0;
    state.ids.forEachId((otherId) => {
      const other = stored.get(otherId);
      if (other.group !== group) return;
      if (leader.owners.has(otherId)) heldCount++;
      if (queue.groupLimit > 1 || otherId === id || other.isRefused) return;
      const isEarlier = other === begun || (otherId < id && !other.isDelayed);
      // While the state has an earlier message, a new leader would deliver that after this one.
      const isDead = state.awaitingDeadLetter.get(otherId) > 0;
      world.demand(
        !isEarlier || isDead,
        "order in a group",
        `message ${name} is dispatched before ${other.id} is done`,
      );
    });
    world.demand(heldCount < queue.groupLimit, "the limit of a group", `message ${name} joins ${heldCount} others`);
    world.count("deliveriesInGroups");
  }
}
