const MARK = Buffer.from("<message>");
const HEAD_BYTES = MARK.length + 4;
/** Long enough for a client to hear that its connection is over. */
const VERDICT_DELAY_MS = 100;

/** The messages whose bodies begin somewhere in `bytes`. */
export function idsIn(bytes) {
  const ids = [];
  for (let at = bytes.indexOf(MARK); at >= 0 && at + HEAD_BYTES <= bytes.length; at = bytes.indexOf(MARK, at + 1)) {
    ids.push(bytes.readUInt32BE(at + MARK.length));
  }
  return ids;
}

export function bodyOf({ id, sizeBytes }) {
  const body = Buffer.allocUnsafe(HEAD_BYTES + sizeBytes).fill(id % 251);
  body.writeUInt32BE(id, MARK.copy(body));
  return body;
}

/** Follows every message by what clients see of it, and holds the cluster to its promises. */
export class Ledger {
  #world;
  #messages = [];

  constructor(world) {
    this.#world = world;
  }

  /** What the cluster must still deliver. A rule that removes messages, such as a TTL, belongs in here. */
  get owed() {
    return this.#messages.filter(({ isOwed, isAcked, queue }) => isOwed && !isAcked && !queue.isGivenUp);
  }

  get holders() {
    return this.#messages.flatMap(({ holder }) => (holder && !holder.closed ? [holder] : []));
  }

  /** `previous` is the message that its channel published to that queue before it. */
  published(client, queue, { sizeBytes, isPersistent, previous }) {
    const message = {
      id: this.#messages.length,
      client,
      queue,
      sizeBytes,
      isPersistent,
      previous,
      syncedOn: new Set(),
      isOwed: false,
      isAcked: false,
      isSettled: false,
      hasComeFresh: false,
      holder: undefined,
    };
    this.#messages.push(message);
    this.#note(message, `is published to ${queue.name} by`, client);
    return message;
  }

  synced(host, ids) {
    for (const id of ids) this.#messages[id]?.syncedOn.add(host);
  }

  confirmed(message) {
    const { queue, syncedOn, isPersistent, isAcked } = message;
    this.#world.count("confirms");
    this.#note(message, "is confirmed to", message.client);
    if (!isPersistent || queue.isGivenUp) return;
    this.#owe(message);
    // No quorum queue here ever has fewer than two members.
    const isSafe = isAcked || syncedOn.size >= (queue.type === "quorum" ? 2 : 1);
    this.#demand(isSafe, "promise 1", message, `is confirmed, and synced only on [${[...syncedOn]}]`);
  }

  nacked(message) {
    const isExcused = message.queue.type !== "quorum" || !message.client.isCovered;
    this.#demand(isExcused, "no nack under a lease", message, "is nacked");
  }

  /** `taker` is a consumer, or the gets of a channel: `{ client, queue, lastFresh }`. */
  delivered(taker, body, redelivered) {
    const { client, queue, lastFresh } = taker;
    const message = this.#messages[body.readUInt32BE(MARK.length)];
    this.#world.demand(message?.queue === queue && body.equals(bodyOf(message)), "intact bodies", client.name);
    this.#world.count(redelivered ? "redeliveries" : "deliveries");
    this.#note(message, redelivered ? "is redelivered to" : "is delivered to", client);
    if (queue.type === "quorum") this.#owe(message);
    if (!redelivered) {
      this.#demand(!message.hasComeFresh, "promises 3 and 4", message, "comes twice with redelivered = false");
      const lastId = lastFresh.get(message.client) ?? -1;
      this.#demand(lastId < message.id, "promise 3", message, `comes after message ${lastId} of its channel`);
      lastFresh.set(message.client, message.id);
      message.hasComeFresh = true;
    }
    this.#demand(!message.isSettled || !client.isCovered, "promise 3", message, "comes after its ack was durable");
    return message;
  }

  held(message, client) {
    const { holder } = message;
    message.holder = client;
    if (!holder || holder.closed || message.queue.type !== "quorum") return;
    this.#world.scheduler.after(VERDICT_DELAY_MS, () => {
      const isExcused = !holder.isCovered || !client.isCovered;
      this.#demand(isExcused, "one holder", message, `goes to ${client.name} while ${holder.name} holds it`);
      this.#world.count("takenFromLapsedHolders");
    });
  }

  released(message, client, isAck) {
    this.#note(message, isAck ? "is acked by" : "is given back by", client);
    if (message.holder === client) message.holder = undefined;
    message.isAcked ||= isAck;
  }

  /** The channel that acked these has been closed cleanly. */
  settled(messages, client) {
    for (const message of messages) message.isSettled ||= message.queue.type === "quorum" && client.isCovered;
  }

  /** A quorum queue takes a channel's messages without a gap. */
  #owe(last) {
    last.isOwed = true;
    if (last.queue.type !== "quorum") return;
    for (let message = last.previous; message && !message.isOwed; message = message.previous) message.isOwed = true;
  }

  #note({ id }, what, client) {
    if (this.#world.isTracing) this.#world.note(`message ${id} ${what} ${client.name}`);
  }

  #demand(condition, property, { id, queue }, what) {
    if (!condition) this.#world.demand(false, property, `message ${id} of ${queue.name} ${what}`);
  }
}
