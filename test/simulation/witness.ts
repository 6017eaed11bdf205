import { QueueReplica } from "../../src/groups/queue-replica.ts";
import { ChannelConsumer } from "../../src/protocols/deliveries/consumer.ts";
import { Subscriptions } from "../../src/queue/leader/consumers/subscriptions.ts";
import { Dispatcher } from "../../src/queue/leader/dispatcher.ts";
import { Intake } from "../../src/queue/leader/intake.ts";
import { QueueLeader } from "../../src/queue/leader/leader.ts";
import { valueAt } from "../../src/queue/state/batch.ts";
import { decodeQueueCommand } from "../../src/queue/state/commands.ts";
import { FairnessJudge } from "./fairness.ts";
import { idsIn } from "./ledger.ts";
import { ModificationJudge } from "./modifications.ts";
import { tap, tapBefore } from "./tap.ts";

/** The witness of the run that is under way. */
let witness = null;

/** The leader whose attachment was last asked for messages. */
let askedLeader = null;

function watchDeliveries(_, taker) {
  const leader = askedLeader;
  tapBefore(taker, "deliver", (_taker, id, view) => witness.dispatched(leader, id, view));
}

tap(QueueLeader.prototype, "attach", (leader, { attachment }) => {
  for (const method of ["consume", "get"]) tapBefore(attachment, method, () => (askedLeader = leader));
  tapBefore(attachment, "giveBack", (_attachment, ids) => witness.givenBack(leader, ids));
});
tapBefore(Subscriptions.prototype, "add", watchDeliveries);
tapBefore(Dispatcher.prototype, "get", watchDeliveries);
tapBefore(
  ChannelConsumer.prototype,
  "deliver",
  ({ noAck, queue }, _id, view) => noAck && witness.autoAcked(queue, view),
);
tapBefore(QueueReplica.prototype, "lead", (replica) => witness.met(replica));
tapBefore(Intake.prototype, "take", (_intake, offer) => witness.offered(offer));
tapBefore(QueueReplica.prototype, "write", (replica, command) => witness.written(replica, command));
tapBefore(QueueReplica.prototype, "apply", (replica, head) => witness.applying(replica, decodeQueueCommand(head)));
tapBefore(QueueReplica.prototype, "applyUnlogged", (replica, command) => {
  witness.written(replica, command);
  witness.applying(replica, command);
});

function keyOf({ record }, { member, boot, sequence }) {
  return `${record.id} ${member} ${boot} ${sequence}`;
}

/** Tells the ledger what no client can see: when a message enters a queue, is dispatched, and leaves it. */
export class Witness {
  #world;
  #leading = new Set();
  #lastOffer;
  #fairness;
  #modifications;
  /** The messages of each enqueue that a leader has written. */
  #written = new Map();
  #judged = new Set();
  /** By queue, and then by the id that the queue gave it. */
  #stored = new Map();

  constructor(world) {
    this.#world = world;
    this.#fairness = new FairnessJudge(world);
    this.#modifications = new ModificationJudge(world);
    witness = this;
    for (const queue of world.workload.queues) this.#stored.set(queue, new Map());
  }

  met(replica) {
    this.#leading.add(replica);
  }

  /** Its enqueue is written at once, and comes without the bytes if all of it is refused. */
  offered(offer) {
    this.#lastOffer = offer;
  }

  written(replica, { kind, stamp, replaces }) {
    if (kind === "enqueue" && !replaces) this.#written.set(keyOf(replica, stamp), idsIn(this.#lastOffer.bytes));
  }

  applying(replica, command) {
    const queue = this.#queueOf(replica);
    if (queue && command.replaces) return this.#sorting(queue, command);
    if (command.kind === "modify") this.#modifications.applying(replica, command);
    if (queue && command.kind === "delay") this.#delaying(queue, command);
    if (queue && command.kind === "enqueue") this.#entering(replica, queue, command);
    if (!queue || command.kind !== "remove") return;
    command.ids.forEachId((id) => {
      if (replica.state.has(id)) this.#world.ledger.left(this.#stored.get(queue).get(id));
    });
  }

  dispatched(leader, id, view) {
    const replica = this.#replicaOf(leader);
    const message = this.#messageIn(replica, view);
    this.#modifications.dispatched(replica, id, view);
    if (message) message.dispatchCount++;
    if (message) this.#fairness.dispatched(replica, id, message, this.#stored.get(message.queue));
    if (message?.dueAtMs === undefined) return;
    const earlyMs = message.dueAtMs - this.#world.clientProcess.wallMs();
    this.#world.demand(earlyMs <= 0, "nothing is early", `message ${message.id} is dispatched ${earlyMs} ms early`);
    this.#world.count("delayedDeliveries");
  }

  /** Messages that waited on another node for a consumer without room return to the queue, and stay unflagged. */
  givenBack(leader, ids) {
    const stored = this.#stored.get(this.#queueOf(this.#replicaOf(leader)));
    ids.forEachId((id) => {
      stored.get(id).isGivenBack = true;
      this.#world.count("givenBack");
    });
  }

  /** From here on it may be lost, as the consumer has asked. */
  autoAcked(queueClient, view) {
    const message = this.#messageIn(queueClient, view);
    if (message) message.isAcked = true;
  }

  #sorting(queue, { firstId, replaces }) {
    const stored = this.#stored.get(queue);
    let newId = firstId;
    replaces.forEachId((id) => stored.set(newId++, stored.get(id)));
    this.#world.count("sortedBatches");
  }

  /** A classic queue applies the command before it is durable, and so may forget it. */
  #delaying(queue, { ids, dueAtMs }) {
    this.#world.count("delayedRetries");
    if (queue.type !== "quorum") return;
    ids.forEachId((id) => {
      const message = this.#stored.get(queue).get(id);
      message.dueAtMs = Math.max(message.dueAtMs ?? 0, dueAtMs);
    });
  }

  #entering(replica, queue, { stamp, firstId, shape, rejected, enqueuedAtMs }) {
    const { ledger, scheduler } = this.#world;
    const ids = this.#written.get(keyOf(replica, stamp));
    const refused = new Set();
    rejected.forEachId((offset) => refused.add(offset));
    // With those that are held or dead, so never less than what the limit applies to.
    const { count, bodyBytes } = replica.state;
    const addedBytes = ids.reduce((sum, _id, offset) => sum + valueAt(shape.sizes, offset), 0);
    const isOver = queue.isExceededBy(count + ids.length, bodyBytes + addedBytes);
    if (isOver) queue.overLimitAtMs = scheduler.nowMs;
    // A classic queue that replays its log no longer has the transient messages that filled it.
    const mayRefuse = queue.isRefusing && (isOver || (queue.type === "classic" && !replica.leader));
    // A member that catches up is not sent what has been removed since, so only the first to apply it can judge.
    const isJudged = this.#judged.has(keyOf(replica, stamp));
    this.#judged.add(keyOf(replica, stamp));
    this.#world.demand(
      refused.size === 0 || mayRefuse || isJudged,
      "only a full queue refuses",
      `${queue.name}: [${ids}]`,
    );
    for (const [offset, id] of ids.entries()) {
      const message = ledger.messageIn(queue, id);
      if (!refused.has(offset) || queue.forwardsRefused) this.#stored.get(queue).set(firstId + offset, message);
      ledger.entered(message, refused.has(offset), enqueuedAtMs);
    }
  }

  #replicaOf(leader) {
    return [...this.#leading].find((it) => it.leader === leader);
  }

  #queueOf({ record }) {
    return this.#world.workload.queues.find(({ name }) => name === record.name);
  }

  #messageIn(place, { bytes, start, end }) {
    const queue = this.#queueOf(place);
    return queue && this.#world.ledger.messageIn(queue, idsIn(bytes.subarray(start, end))[0]);
  }
}
