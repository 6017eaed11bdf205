const MARK = Buffer.from("<message>");
const HEAD_BYTES = MARK.length + 4;
/** Long enough for a client to hear that its connection is over. */
const VERDICT_DELAY_MS = 100;
/** A node that has its lease again may, for this long, pass on what it was sent before. */
const STALE_MS = 1000;
const DEATH_COUNTS = {
  rejected: "Rejected",
  expired: "Expired",
  maxlen: "OverLength",
  delivery_limit: "OverDeliveries",
};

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

  /** What the cluster must still deliver, from its own queue, as a dead letter or from the target of a move. */
  get owed() {
    return this.#messages.filter(({ isOwed, isAcked, isDropped, isRefused, letter, moved, queue }) => {
      const isLetterDone = letter && (letter.isAcked || (letter.queue.isGivenUp && letter.deaths.size > 0));
      const isMoveDone = moved && (moved.isAcked || moved.isDropped || (moved.queue.isGivenUp && moved.hasEntered));
      const isDone = isAcked || isDropped || isLetterDone || isMoveDone || (isRefused && !queue.forwardsRefused);
      return isOwed && !isDone && !queue.isGivenUp;
    });
  }

  get holders() {
    return this.#messages.flatMap(({ holder }) => (holder && !holder.closed ? [holder] : []));
  }

  /** In a target, it is the message's dead letter or its moved self, either of which may be there more than once. */
  messageIn(queue, id) {
    const message = this.#messages[id];
    if (queue.takesMoves) return message?.moved;
    return queue.isTarget ? message?.letter : message;
  }

  /** `stream` stands for its channel and priority, and `previous` is the message before it there. */
  published(client, queue, { sizeBytes, isPersistent, ttlMs, stream, previous }) {
    const id = this.#messages.length;
    const message = {
      id,
      client,
      queue,
      sizeBytes,
      isPersistent,
      ttlMs,
      stream,
      previous,
      publishedAtWallMs: this.#world.clientProcess.wallMs(),
      enteredAtMs: undefined,
      syncedOn: new Set(),
      dispatchCount: 0,
      isUncommitted: false,
      isAborted: false,
      isGivenBack: false,
      isOwed: false,
      isRefused: false,
      isNacked: false,
      isAcked: false,
      isRejected: false,
      isDropped: false,
      isSettled: false,
      hasComeFresh: false,
      holder: undefined,
      letter: queue.target && { id, queue: queue.target, sizeBytes, dispatchCount: 0, deaths: new Set() },
    };
    const { publishedAtWallMs } = message;
    message.moved = queue.moveTarget && {
      id,
      queue: queue.moveTarget,
      sizeBytes,
      ttlMs,
      publishedAtWallMs,
      dispatchCount: 0,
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
    this.#demand(!message.isRefused || queue.isGivenUp, "promise 1", message, "is refused, and confirmed");
    if (!isPersistent || queue.isGivenUp) return;
    this.#owe(message);
    // No quorum queue here ever has fewer than two members.
    const isSafe = isAcked || message.isDropped || syncedOn.size >= (queue.type === "quorum" ? 2 : 1);
    this.#demand(isSafe, "promise 1", message, `is confirmed, and synced only on [${[...syncedOn]}]`);
  }

  nacked(message) {
    const { queue, client, isRefused, hasComeFresh } = message;
    this.#note(message, "is nacked to", client);
    this.#demand(
      isRefused || queue.type !== "quorum" || !client.isCovered,
      "no nack under a lease",
      message,
      "is nacked",
    );
    if (!isRefused) return;
    this.#world.count(queue.forwardsRefused ? "refusedAndForwarded" : "refused");
    this.#demand(!hasComeFresh, "a refused message stays out", message, "is nacked after it came");
    message.isNacked = true;
    if (queue.type === "quorum") this.#owe(message);
  }

  /** A member of its queue applies the enqueue that the leader wrote at `wallMs`. */
  entered(message, isRefused, wallMs) {
    if (message.queue.takesMoves) return isRefused ? this.#world.count("movesTurnedAway") : this.#moved(message);
    if (message.queue.isTarget) return isRefused ? this.#world.count("lettersTurnedAway") : this.#died(message, wallMs);
    this.#demand(!message.isUncommitted, "transactions", message, "enters its queue without a commit");
    this.#demand(!message.isAborted, "aborted transfers", message, "enters its queue");
    message.isRefused = isRefused;
    message.enteredAtMs ??= this.#world.scheduler.nowMs;
  }

  /** A member of its queue removes it. */
  left(message) {
    const { queue, letter, moved, isAcked, isDropped } = message;
    if (isAcked || isDropped) return;
    if (letter && !letter.queue.isGivenUp) {
      const isElsewhere = letter.deaths.size > 0 || moved?.hasEntered;
      return this.#demand(isElsewhere, "promise 2", message, "leaves before the next queue has it");
    }
    const [death] = queue.deathsOpenTo(message, this.#world.clientProcess.wallMs());
    if (!death && moved?.hasEntered) return;
    this.#demand(death, "promise 2", message, "is removed, and no rule applies");
    this.#world.count(`dropped${DEATH_COUNTS[death]}`, `message ${message.id}`);
    message.isDropped = true;
  }

  /** `returns` is the message's delivery count, and `notice` has the `reason` and `queue` of its latest death. */
  delivered(taker, { body, redelivered, returns, notice }) {
    const { client, queue, lastFresh } = taker;
    const message = this.messageIn(queue, body.readUInt32BE(MARK.length));
    this.#world.demand(message?.queue === queue && body.equals(bodyOf(message)), "intact bodies", client.name);
    this.#world.count(redelivered ? "redeliveries" : "deliveries");
    this.#note(message, `is ${redelivered ? "re" : ""}delivered from ${queue.name} to`, client);
    if (this.#messages[message.id].client.constructor !== client.constructor) this.#world.count("convertedDeliveries");
    if (returns > 0) this.#world.count("countedDeliveries");
    const { dispatchCount } = message;
    this.#demand(returns < dispatchCount, "delivery count", message, `has ${returns} at dispatch ${dispatchCount}`);
    if (queue.takesMoves) return message;
    if (queue.isTarget) return this.#checkNotice(message, notice);
    if (queue.isSingleActive && taker.isSubscribed) this.#fed(taker, message);
    this.#demand(!message.isNacked, "a refused message stays out", message, "comes after its nack");
    if (queue.type === "quorum") this.#owe(message);
    if (!redelivered) {
      this.#demand(!message.hasComeFresh, "promises 3 and 4", message, "comes twice with redelivered = false");
      const lastId = lastFresh.get(message.stream) ?? -1;
      const isInOrder = lastId < message.id || message.isGivenBack;
      this.#demand(isInOrder, "promise 3", message, `comes after message ${lastId} of its channel`);
      lastFresh.set(message.stream, Math.max(lastId, message.id));
      message.hasComeFresh = true;
      if (message.id < lastFresh.get(message.client)) this.#world.count("overtakenByPriority");
      lastFresh.set(message.client, message.id);
    }
    this.#demand(!message.isSettled || !client.isCovered, "promise 3", message, "comes after it was settled");
    return message;
  }

  held(message, client) {
    const { holder } = message;
    message.holder = client;
    if (!holder || holder.closed || message.queue.type !== "quorum" || message.queue.isTarget) return;
    this.#world.scheduler.after(VERDICT_DELAY_MS, () => {
      const isExcused = !holder.isCovered || !client.isCovered;
      this.#demand(isExcused, "one holder", message, `goes to ${client.name} while ${holder.name} holds it`);
      this.#world.count("takenFromLapsedHolders");
    });
  }

  /** `disposition` is "acked", "rejected" or "requeued". */
  released(message, client, disposition) {
    this.#note(message, `is ${disposition} by`, client);
    if (message.holder === client) message.holder = undefined;
    message.isAcked ||= disposition === "acked";
    message.isRejected ||= disposition === "rejected";
  }

  /** The channel that acked or rejected these has been closed cleanly. */
  settled(messages, client) {
    for (const message of client.isCovered ? messages : []) {
      const { type, record } = message.queue;
      // What another node has to tell a classic queue is given up when that queue is away.
      message.isSettled ||= type === "quorum" || record.members[0] === client.run.machine.member;
    }
  }

  #moved(moved) {
    const message = this.#messages[moved.id];
    this.#demand(!message.isRefused, "a refused message stays out", message, "is moved");
    this.#world.count("movedMessages", `message ${moved.id}`);
    moved.hasEntered = true;
  }

  #died(letter, wallMs) {
    const message = this.#messages[letter.id];
    const deaths = message.queue.deathsOpenTo(message, wallMs);
    for (const death of deaths) letter.deaths.add(death);
    this.#demand(letter.deaths.size > 0, "promise 2", message, "is dead-lettered, and no rule applies");
  }

  #checkNotice(letter, { reason: death, queue: source } = {}) {
    const message = this.#messages[letter.id];
    const isRight = letter.deaths.has(death) && source === message.queue.name;
    this.#demand(isRight, "x-death", message, `is said to be ${death} in ${source}, not [${[...letter.deaths]}]`);
    this.#world.count(`letters${DEATH_COUNTS[death]}`);
    return letter;
  }

  /** The active consumer stays so until it leaves, or its node loses the lease. */
  #fed(taker, message) {
    const { scheduler, referee } = this.#world;
    const { queue, client } = taker;
    const { active, fedBy, fedAtMs } = queue;
    queue.active = taker;
    queue.fedAtMs = scheduler.nowMs;
    queue.fedBy = referee.leaderOf(queue.record.id);
    if (active === taker && fedBy !== queue.fedBy) this.#world.count("activeAcrossLeaders");
    if (!active || active === taker) return;
    this.#world.count("activeConsumerChanges");
    if (!active.isSubscribed || !client.run.keptLeaseSince(scheduler.nowMs - STALE_MS)) return;
    scheduler.after(VERDICT_DELAY_MS, () => {
      const isExcused = active.client.closed || !active.client.run.keptLeaseSince(fedAtMs - STALE_MS);
      this.#demand(isExcused, "one active consumer", message, `goes to ${client.name}, past ${active.client.name}`);
    });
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
