import { booleanField, textField } from "../../src/amqp/field-table.ts";

const FEATURES = `
  queueTtl messageTtl lengthLimit deliveryLimit rejects deadLetters priorities singleActive autoAck transactions tenants
`.match(/\w+/g);
const TTLS_MS = [0, 30, 300, 1500];
/** Only the longest leave time for sorting. */
const DELAYS_MS = [1, 50, 800, 6000, 7000, 9000];
const OVERFLOWS = ["drop-head", "reject-publish", "reject-publish-dlx"];
/** Holds for a quorum queue with a dead-letter exchange. */
const DEFAULT_DELIVERY_LIMIT = 20;

/** A few for each run, which then goes deeper into them, and costs no more. */
export function pickFeatures(random) {
  const features = new Set(Array.from({ length: random.below(5) }, () => random.pick(FEATURES)));
  const removes = ["queueTtl", "messageTtl", "lengthLimit", "deliveryLimit", "rejects"].some((it) => features.has(it));
  if (removes && random.percent(40)) features.add("deadLetters");
  if (!removes && features.has("deadLetters")) features.add("rejects");
  return features;
}

export function pickTtlMs(random) {
  return random.pick(TTLS_MS);
}

export function pickDelayMs(random) {
  return random.pick(DELAYS_MS);
}

/** The first is a quorum queue. If the run has dead letters or moves, each kind goes to a queue of its own. */
export function pickQueues(random, features) {
  const queues = [new Queue("first", "quorum")];
  if (random.percent(features.size > 0 ? 10 : 25)) queues.push(new Queue("second", "quorum"));
  if (random.percent(30)) queues.push(new Queue("classic", "classic"));
  const target = features.has("deadLetters") ? new Queue("dead", random.pick(["quorum", "classic"])) : undefined;
  const moveTarget = features.has("moves") ? new Queue("moved", random.pick(["quorum", "classic"])) : undefined;
  for (const queue of queues) {
    queue.target = target;
    queue.moveTarget = moveTarget;
    queue.hasPriorities = features.has("priorities") && !features.has("groups");
    queue.isSingleActive = features.has("singleActive");
    if (features.has("delays")) queue.retryMs = random.pick([undefined, 20, 700]);
    queue.hasGroups = features.has("groups");
    if (queue.hasGroups) queue.groupLimit = random.pick([1, 1, 1, 2, undefined]);
    if (features.has("rate")) queue.deliveryRate = random.pick([10, 40]);
    if (features.has("queueTtl")) queue.ttlMs = pickTtlMs(random);
    if (features.has("lengthLimit")) queue.limit = pickLimit(random);
    if (features.has("deliveryLimit") && queue.type === "quorum") queue.deliveryLimit = random.below(3);
  }
  const targets = [target, moveTarget].filter(Boolean);
  for (const queue of targets) {
    queue.isTarget = true;
    if (random.percent(30)) queue.limit = { messages: 3, overflow: "reject-publish" };
  }
  if (moveTarget) moveTarget.takesMoves = true;
  return [...queues, ...targets];
}

function pickLimit(random) {
  const bound = random.percent(70) ? { messages: random.pick([1, 2, 4]) } : { bytes: random.pick([3000, 15_000]) };
  return { ...bound, overflow: random.pick(OVERFLOWS) };
}

/** A queue as its clients know it, and what its rules allow. */
export class Queue {
  ttlMs;
  /** `{ messages, bytes, overflow }` */
  limit;
  deliveryLimit;
  retryMs;
  /** `{ ttlMs }` */
  deduplication;
  /** Where its dead letters go. */
  target;
  /** Where an operator moves its messages. */
  moveTarget;
  /** It has no publishers, and takes either dead letters or moved messages. */
  isTarget = false;
  takesMoves = false;
  hasPriorities = false;
  hasGroups = false;
  groupLimit;
  deliveryRate;
  isSingleActive = false;
  /** Its only node is lost for good. */
  isGivenUp = false;
  /** The consumer that was last fed, when, and the machine that led then. */
  active;
  fedAtMs;
  fedBy;
  overLimitAtMs = Number.NEGATIVE_INFINITY;

  constructor(name, type) {
    this.name = name;
    this.type = type;
  }

  get arguments() {
    const given = {
      "x-queue-type": this.type,
      "x-message-ttl": this.ttlMs,
      "x-max-length": this.limit?.messages,
      "x-max-length-bytes": this.limit?.bytes,
      "x-overflow": this.limit?.overflow,
      "x-delivery-limit": this.deliveryLimit,
      "x-delayed-retry-min": this.retryMs,
      "x-message-deduplication": this.deduplication && true,
      "x-cache-ttl": this.deduplication?.ttlMs,
      "x-dead-letter-exchange": this.target && "",
      "x-dead-letter-routing-key": this.target?.name,
      "x-max-priority": this.hasPriorities && this.type === "classic" ? 9 : undefined,
      "x-group-header": this.hasGroups ? "group" : undefined,
      "x-group-limit": this.groupLimit,
      "x-delivery-rate": this.deliveryRate,
      "x-single-active-consumer": this.isSingleActive || undefined,
    };
    const fieldOf = { string: textField, boolean: booleanField, number: (it) => ({ type: "long", value: BigInt(it) }) };
    const set = Object.entries(given).filter(([, value]) => value !== undefined);
    return new Map(set.map(([name, value]) => [name, fieldOf[typeof value](value)]));
  }

  get isRefusing() {
    return this.limit !== undefined && this.limit.overflow !== "drop-head";
  }

  get forwardsRefused() {
    return this.limit?.overflow === "reject-publish-dlx" && this.target !== undefined;
  }

  isExceededBy(count, bodyBytes) {
    return count > this.limit?.messages || bodyBytes > this.limit?.bytes;
  }

  /** The reasons for which a message may have died by then, in the words of `x-death`. */
  deathsOpenTo(message, wallMs) {
    const ageMs = wallMs - message.publishedAtWallMs;
    const deliveryLimit = this.deliveryLimit ?? (this.target && DEFAULT_DELIVERY_LIMIT);
    const isPushedOut = this.limit?.overflow === "drop-head" && this.overLimitAtMs >= message.enteredAtMs;
    const isOpen = {
      rejected: message.isRejected,
      expired: ageMs >= this.ttlMs || ageMs >= message.ttlMs,
      maxlen: isPushedOut || (message.isRefused && this.forwardsRefused),
      delivery_limit: this.type === "quorum" && message.dispatchCount > deliveryLimit,
    };
    return Object.keys(isOpen).filter((death) => isOpen[death]);
  }
}
