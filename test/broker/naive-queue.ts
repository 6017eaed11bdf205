/** One durable queue and one channel with at most one consumer, written to be obviously right. */
export class NaiveQueue {
  ready = [];
  /** In the order of their delivery. */
  unacked = [];
  consumer = undefined;
  /** `[number, redelivered]` for all that consumers were given. */
  delivered = [];
  #keepsTransient;
  #maxLength;
  #maxBytes;
  #rejectsPublish;

  constructor(type, queueArguments) {
    this.#keepsTransient = type === "quorum";
    this.#maxLength = queueArguments["x-max-length"] ?? Number.POSITIVE_INFINITY;
    this.#maxBytes = queueArguments["x-max-length-bytes"] ?? Number.POSITIVE_INFINITY;
    this.#rejectsPublish = queueArguments["x-overflow"] === "reject-publish";
  }

  /** Returns whether the message is accepted. */
  publish(message) {
    if (this.#rejectsPublish && this.#exceedsLimit([...this.ready, message])) return false;
    this.ready.push({ ...message, redelivered: false });
    this.#dispatch();
    return true;
  }

  get(noAck) {
    const message = this.ready.shift();
    if (message && !noAck) this.unacked.push({ message, consumer: undefined });
    return message && [message.number, message.redelivered];
  }

  consume(prefetch, noAck) {
    this.consumer = { prefetch, noAck };
    this.#dispatch();
  }

  cancel() {
    this.consumer = undefined;
  }

  /** Acks, drops or requeues the unacknowledged delivery at `index`, and with `multiple` all before it. */
  resolve(index, multiple, requeue) {
    const resolved = multiple ? this.unacked.splice(0, index + 1) : this.unacked.splice(index, 1);
    if (requeue) this.ready.push(...resolved.map(({ message }) => ({ ...message, redelivered: true })));
    this.ready.sort((a, b) => a.number - b.number);
    this.#dispatch();
  }

  recover() {
    this.resolve(this.unacked.length - 1, true, true);
  }

  purge() {
    return this.ready.splice(0).length;
  }

  closeChannel() {
    this.cancel();
    this.recover();
  }

  restart() {
    this.closeChannel();
    this.ready = this.ready.filter(({ persistent }) => persistent || this.#keepsTransient);
  }

  #dispatch() {
    while (this.ready.length > 0 && this.#consumerHasRoom()) {
      const message = this.ready.shift();
      this.delivered.push([message.number, message.redelivered]);
      if (!this.consumer.noAck) this.unacked.push({ message, consumer: this.consumer });
    }
    while (!this.#rejectsPublish && this.#exceedsLimit(this.ready)) this.ready.shift();
  }

  #consumerHasRoom() {
    if (!this.consumer) return false;
    const { prefetch } = this.consumer;
    return prefetch === 0 || this.unacked.filter(({ consumer }) => consumer === this.consumer).length < prefetch;
  }

  #exceedsLimit(messages) {
    const bytes = messages.reduce((total, { bodyBytes }) => total + bodyBytes, 0);
    return messages.length > this.#maxLength || bytes > this.#maxBytes;
  }
}
