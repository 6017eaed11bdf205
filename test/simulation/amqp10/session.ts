/** Close to where transfer ids, delivery ids and delivery counts wrap around, or far from it. */
export const FIRST_SERIALS = [0, 2 ** 32 - 3];

/** A session that keeps reopening its window, and holds the broker to the rules of AMQP 1.0 in every frame. */
export class ClientSession {
  /** The session of `amqp10-endpoints.ts`, whose `incomingWindow` is the count of frames at which the window ends. */
  raw;
  /** By the id of a message that it has sent unsettled, what takes the outcome. */
  awaitedOutcomes = new Map();
  /** By receiving link. */
  takers = new Map();
  #client;
  #channel;
  #windowFrames;
  #isReopening = false;
  #isEnding = false;
  #nextDeliveryId = 0;

  constructor(client, channel) {
    this.#client = client;
    this.#channel = channel;
    this.#windowFrames = client.world.random.pick([1, 4, 1000]);
  }

  /** The fields of a flow that say how much of the window is left. */
  get window() {
    const { transfersReceived, incomingWindow } = this.raw;
    return { nextIncomingId: transfersReceived, incomingWindow: incomingWindow - transfersReceived };
  }

  begin() {
    const { raw, world } = this.#client;
    const channel = this.#channel;
    const begun = raw.begin({
      channel,
      incomingWindow: this.#windowFrames,
      nextOutgoingId: world.random.pick(FIRST_SERIALS),
    });
    this.raw = raw.sessions.get(channel);
    return this.#client.unlessClosed(begun);
  }

  async end() {
    this.#isEnding = true;
    await this.#client.unlessClosed(this.raw.leave());
    this.#client.sessions.delete(this.#channel);
  }

  take(got) {
    if (got.kind === "transfer") return this.#takeTransfer(got);
    if (got.kind === "disposition" && got.role) this.#takeOutcomes(got);
    if (got.kind === "flow" && got.incomingWindow === 0) this.#client.world.count("closedWindows", this.#client.name);
    this.raw.take(got);
  }

  #takeTransfer(got) {
    const client = this.#client;
    const link = this.raw.links.get(got.handle);
    const countBefore = link.count;
    this.raw.take(got);
    const { incomingWindow } = this.window;
    client.demand(incomingWindow >= 0, "the session's window", "gets a transfer beyond it");
    const isFirst = link.count > countBefore;
    if (isFirst) client.demand(got.deliveryId === this.#nextDeliveryId++, "delivery ids", `gets ${got.deliveryId}`);
    if (got.more && incomingWindow === 0) client.world.count("messagesCutByWindow");
    this.takers.get(link).takeTransfer();
    if (2 * incomingWindow <= this.#windowFrames) this.#reopenSoon();
  }

  #takeOutcomes({ first, last = first, settled, state }) {
    for (let left = (last - first) >>> 0, id = first; left >= 0; left--, id = (id + 1) >>> 0) {
      const take = this.awaitedOutcomes.get(id);
      this.#client.demand(take && settled, "one outcome a message", `gets ${state?.kind} for ${id}`);
      if (!take) return;
      this.awaitedOutcomes.delete(id);
      take(state.kind);
    }
  }

  #reopenSoon() {
    const { scheduler, random, isCalm } = this.#client.world;
    if (this.#isReopening) return;
    this.#isReopening = true;
    scheduler.after(isCalm || random.percent(90) ? 0 : random.below(300), () => {
      this.#isReopening = false;
      if (this.#client.closed || this.#isEnding) return;
      this.raw.incomingWindow = this.raw.transfersReceived + this.#windowFrames;
      this.raw.flow(this.window);
    });
  }
}
