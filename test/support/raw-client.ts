import { once } from "node:events";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { booleanField, tableField } from "../../src/amqp/field-table.ts";
import { FRAME_CONTENT_HEADER, FRAME_HEARTBEAT, FRAME_METHOD, PROTOCOL_HEADER } from "../../src/amqp/frames.ts";
import { decodeMethod } from "../../src/amqp/method-codec.ts";
import { messageFrames, methodFrame } from "./frames.ts";
import { Arrivals } from "./waiting.ts";

const CAPABILITIES = ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"];
const WITH_CONTENT = ["basic.deliver", "basic.get-ok", "basic.return"];

/** An AMQP client that sends what it is told to, right or wrong, and nothing by itself. */
export class RawClient {
  /** Methods and heartbeats that `next` has not taken. Those with content have `properties`, `body` and `bodyFrameSizes`. */
  inbox = new Arrivals();
  #unparsed = Buffer.alloc(0);
  #unfinished = new Map();
  #closeText = "";

  static async connect(port) {
    const socket = connect({ host: "127.0.0.1", port, noDelay: true });
    onTestFinished(() => void socket.destroy());
    await once(socket, "connect");
    return new RawClient(socket);
  }

  constructor(socket) {
    this.socket = socket;
    /** As the broker's log and metrics have it. */
    this.name = `127.0.0.1:${socket.localPort} -> 127.0.0.1:${socket.remotePort}`;
    this.ended = new Promise((resolve) => socket.on("close", resolve));
    socket.on("error", () => {});
    socket.on("data", (chunk) => this.#parse(chunk));
    socket.on("close", () => this.inbox.end(`the socket has closed ${this.#closeText}`));
  }

  write(...buffers) {
    return this.socket.write(Buffer.concat(buffers));
  }

  send(name, { channel = name.startsWith("connection.") ? 0 : 1, ...fields } = {}) {
    this.write(methodFrame(channel, name, fields));
  }

  call(name, fields) {
    this.send(name, fields);
    return this.next(`${name}-ok`);
  }

  publish(routingKey, body, options) {
    return this.write(messageFrames(routingKey, body, options));
  }

  /** Takes the oldest method of that name out of the inbox, when there is one. */
  next(name) {
    return this.inbox.until((items) => {
      const index = items.findIndex((item) => item.name === name);
      return index >= 0 && items.splice(index, 1)[0];
    });
  }

  received(name) {
    return this.inbox.items.filter((item) => item.name === name);
  }

  /** After it, channel 1 has handled all that was sent before, and what the broker had to say by then is here. */
  roundTrip() {
    return this.call("channel.flow", { active: true });
  }

  greet() {
    this.write(PROTOCOL_HEADER);
    return this.next("connection.start");
  }

  async logIn({ mechanism = "PLAIN", response = "\0guest\0guest", capabilities = CAPABILITIES } = {}) {
    await this.greet();
    const offered = tableField(new Map(capabilities.map((name) => [name, booleanField(true)])));
    const clientProperties = new Map([["capabilities", offered]]);
    this.send("connection.start-ok", { clientProperties, mechanism, response: Buffer.from(response), locale: "en_US" });
  }

  /** The whole handshake, and channel 1. */
  async open({ heartbeat = 0, frameMax = 0, channelMax = 0, virtualHost = "/", ...login } = {}) {
    await this.logIn(login);
    await this.next("connection.tune");
    this.send("connection.tune-ok", { heartbeat, frameMax, channelMax });
    await this.call("connection.open", { virtualHost });
    await this.call("channel.open");
    return this;
  }

  /** Answers the broker's `connection.close`, and resolves to it once the broker has hung up. */
  async closedByBroker() {
    const close = await this.next("connection.close");
    this.send("connection.close-ok");
    await this.ended;
    return close;
  }

  #parse(chunk) {
    let bytes = Buffer.concat([this.#unparsed, chunk]);
    while (bytes.length >= 8 && bytes.length >= 8 + bytes.readUInt32BE(3)) {
      const end = 7 + bytes.readUInt32BE(3);
      this.#take(bytes[0], bytes.readUInt16BE(1), bytes.subarray(7, end));
      bytes = bytes.subarray(end + 1);
    }
    this.#unparsed = bytes;
  }

  #take(type, channel, payload) {
    if (type === FRAME_HEARTBEAT) this.inbox.add({ name: "heartbeat" });
    else if (type === FRAME_METHOD) this.#takeMethod({ ...decodeMethod(payload), channel });
    else this.#takeContent(this.#unfinished.get(channel), type, payload);
  }

  #takeMethod(method) {
    if (method.name === "connection.close") this.#closeText = method.replyText;
    if (WITH_CONTENT.includes(method.name)) this.#unfinished.set(method.channel, { method, parts: [] });
    else this.inbox.add(method);
  }

  #takeContent(message, type, payload) {
    const { method, parts } = message;
    if (type === FRAME_CONTENT_HEADER) {
      message.properties = payload.subarray(12);
      message.missingBytes = Number(payload.readBigUInt64BE(4));
    } else {
      parts.push(payload);
      message.missingBytes -= payload.length;
    }
    if (message.missingBytes > 0) return;
    this.#unfinished.delete(method.channel);
    const bodyFrameSizes = parts.map(({ length }) => length);
    this.inbox.add({ ...method, properties: message.properties, body: Buffer.concat(parts), bodyFrameSizes });
  }
}
