// The connection, sessions and links of a client of AMQP 1.0 that does only what it is told, over any kind of socket.
import { AMQP_HEADER, decodeMessage, frame, message, SASL_HEADER } from "./amqp10-frames.ts";
import { Arrivals } from "./waiting.ts";

export const SETTLED = { sndSettleMode: 1 };
const WIDE = 1_000_000;

/** Frames that have come for a connection, a session or a link. */
class Endpoint {
  frames = new Arrivals();

  /** Takes the oldest frame of that kind, when there is one. */
  next(kind) {
    return this.frames.until((items) => {
      const index = items.findIndex((item) => item.kind === kind);
      return index >= 0 && items.splice(index, 1)[0];
    });
  }

  /** Resolves to the condition with which the broker ends it. */
  async refusal() {
    return (await this.next(this.farewell)).error?.condition;
  }

  /** Ends it, and resolves to the broker's answer. */
  leave() {
    this.send(this.farewell, { closed: true });
    return this.next(this.farewell);
  }
}

export class RawConnection extends Endpoint {
  farewell = "close";
  sessions = new Map();

  /** Of `socket` it uses only `write`. */
  constructor(socket) {
    super();
    this.socket = socket;
  }

  send(kind, fields) {
    this.socket.write(frame(0, kind, fields));
  }

  /** Resolves to the code of the outcome. */
  async logIn({ mechanism = "PLAIN", response = "\0guest\0guest" } = {}) {
    this.socket.write(SASL_HEADER);
    this.send("saslInit", { mechanism, response });
    return (await this.next("saslOutcome")).code;
  }

  async open({ mechanism, response, ...fields } = {}) {
    await this.logIn({ mechanism, response });
    this.socket.write(AMQP_HEADER);
    this.send("open", { containerId: "test", ...fields });
    this.remote = await this.next("open");
    return this;
  }

  async begin({ channel = this.sessions.size, ...fields } = {}) {
    const session = new RawSession(this, channel, fields);
    this.sessions.set(channel, session);
    session.remote = await session.next("begin");
    return session;
  }

  take(got) {
    const isOwn = /^(sasl.*|protocol|open|close|empty)$/.test(got.kind);
    if (isOwn) this.frames.add(got);
    else this.sessions.get(got.channel).take(got);
  }
}

class RawSession extends Endpoint {
  farewell = "end";
  /** By the broker's handle. */
  links = new Map();
  /** The state of each of our deliveries that the broker has settled, by id. */
  outcomes = new Map();
  transfersReceived = 0;
  #attaching = [];
  #handleCount = 0;
  #windowEnd = 0;

  constructor(peer, channel, { incomingWindow = WIDE, nextOutgoingId = 0, ...fields }) {
    super();
    Object.assign(this, { peer, channel, incomingWindow, nextOutgoingId, nextDeliveryId: nextOutgoingId });
    this.send("begin", { nextOutgoingId, incomingWindow, outgoingWindow: WIDE, ...fields });
  }

  /** How many more transfer frames the broker takes. */
  get window() {
    return (this.#windowEnd - this.nextOutgoingId) | 0;
  }

  send(kind, fields, payload) {
    if (kind === "transfer") this.nextOutgoingId = (this.nextOutgoingId + 1) >>> 0;
    this.peer.socket.write(frame(this.channel, kind, fields, payload));
  }

  /** `incomingWindow` counts from the session's start, so the window opens only when a test raises it. */
  flow(fields) {
    const { incomingWindow, nextOutgoingId } = this;
    this.send("flow", { nextIncomingId: 0, incomingWindow, nextOutgoingId, outgoingWindow: WIDE, ...fields });
  }

  /** After it, the broker has handled all that was sent before, and what it had to say by then is here. */
  async roundTrip() {
    await (await this.peer.begin({ channel: 63 })).leave();
  }

  /** Resolves when `condition` holds, which is tested after each frame of the session and its links. */
  until(condition) {
    return this.frames.until(condition);
  }

  /** Calls `act` at a moment when `condition` holds, before another link can use up what it asks for. */
  async when(condition, act) {
    while (!condition()) await this.until(condition);
    return act();
  }

  sender(target, fields) {
    return this.attach({ role: false, target: terminus("target", target), initialDeliveryCount: 0, ...fields });
  }

  async receiver(source, { credit, ...fields } = {}) {
    const link = await this.attach({ role: true, source: terminus("source", source), ...fields });
    if (credit) link.flow({ linkCredit: credit });
    return link;
  }

  /** Resolves with the broker's attach, which may be a refusal. */
  async attach(fields) {
    const link = this.beginAttach(fields);
    link.remote = await link.next("attach");
    return link;
  }

  beginAttach({ handle = this.#handleCount++, ...fields }) {
    const link = new RawLink(this, { name: `link-${handle}`, handle, sndSettleMode: 0, ...fields });
    this.#attaching.push(link);
    this.send("attach", link.attach);
    return link;
  }

  take(got) {
    const { kind, handle, first, last = first } = got;
    if (kind === "begin" || kind === "flow") {
      this.#windowEnd = (got.nextIncomingId ?? this.nextOutgoingId) + got.incomingWindow;
    }
    if (kind === "transfer") this.transfersReceived++;
    if (kind === "disposition" && got.role) for (let id = first; id <= last; id++) this.outcomes.set(id, got.state);
    if (kind === "attach") {
      const index = this.#attaching.findIndex(({ attach }) => attach.name === got.name && attach.role !== got.role);
      this.links.set(handle, this.#attaching.splice(index, 1)[0]);
    }
    if (handle !== undefined) this.links.get(handle).take(got);
    this.frames.add(handle === undefined ? got : { kind: "link" });
  }
}

class RawLink extends Endpoint {
  farewell = "detach";
  /** Whole messages, as `decodeMessage` gives them, with their `id` and their number of `frames`. */
  deliveries = new Arrivals();
  #parts = [];

  constructor(session, attach) {
    super();
    Object.assign(this, { session, attach, count: attach.initialDeliveryCount ?? 0 });
    this.limit = this.count;
  }

  get credit() {
    return (this.limit - this.count) | 0;
  }

  send(kind, fields, payload) {
    this.session.send(kind, { handle: this.attach.handle, ...fields }, payload);
  }

  flow(fields) {
    this.session.flow({ handle: this.attach.handle, deliveryCount: this.count, ...fields });
  }

  /** Sends a flow with `echo` or `drain`, and resolves to the answer. */
  ask(fields) {
    this.frames.items = this.frames.items.filter(({ kind }) => kind !== "flow");
    this.flow(fields);
    return this.next("flow");
  }

  /** Sends a message, or the first part of one, whether or not there is credit. Returns its delivery id. */
  transfer(payload, fields) {
    const deliveryId = this.session.nextDeliveryId;
    this.session.nextDeliveryId = (deliveryId + 1) >>> 0;
    this.count = (this.count + 1) >>> 0;
    const settled = this.attach.sndSettleMode === SETTLED.sndSettleMode;
    this.send("transfer", { deliveryId, deliveryTag: "t", messageFormat: 0, settled, ...fields }, payload);
    return deliveryId;
  }

  /** Sends a whole message in frames of `frameBytes`, as credit and window allow. Resolves to its delivery id. */
  async post(payload, { frameBytes = 100_000, ...fields } = {}) {
    const { session } = this;
    const hasWindow = () => session.window > 0;
    const id = await session.when(
      () => this.credit > 0 && hasWindow(),
      () => this.transfer(payload.subarray(0, frameBytes), { more: payload.length > frameBytes, ...fields }),
    );
    for (let at = frameBytes; at < payload.length; at += frameBytes) {
      const more = at + frameBytes < payload.length;
      await session.when(hasWindow, () => this.send("transfer", { more }, payload.subarray(at, at + frameBytes)));
    }
    return id;
  }

  outcome(id) {
    return this.session.until(() => this.session.outcomes.get(id));
  }

  /** Sends a message with each of these bodies, and resolves to the kinds of their outcomes. */
  async publish(bodies, sections) {
    const ids = [];
    for (const body of bodies) ids.push(await this.post(message(body, sections)));
    await this.session.until(() => ids.every((id) => this.session.outcomes.has(id)));
    return ids.map((id) => this.session.outcomes.get(id).kind);
  }

  /** Resolves to the bodies of all its deliveries, as text, once there are at least `count`. */
  async texts(count = 0) {
    return (await this.deliveries.atLeast(count)).map(({ body }) => String(body));
  }

  settle(first, state = { kind: "accepted" }, fields = {}) {
    this.session.send("disposition", { role: true, first, settled: true, state, ...fields });
  }

  take(got) {
    if (got.kind === "flow" && this.attach.role) this.count = got.deliveryCount;
    else if (got.kind === "flow") this.limit = got.deliveryCount + got.linkCredit;
    if (got.kind !== "transfer") return this.frames.add(got);
    if (this.#parts.push(got) === 1) this.count++;
    if (got.more) return;
    const parts = this.#parts.splice(0);
    const { deliveryId: id, settled } = parts[0];
    const payload = Buffer.concat(parts.map((part) => part.payload));
    this.deliveries.add({ ...decodeMessage(payload), payload, id, settled, frames: parts.length });
  }
}

function terminus(kind, given) {
  return { kind, ...(typeof given === "object" ? given : { address: given }) };
}
