import { booleanField, tableField } from "../../src/amqp/field-table.ts";
import {
  CONTENT_HEADER_PREFIX_BYTES,
  FRAME_BODY,
  FRAME_CONTENT_HEADER,
  FRAME_METHOD,
  PROTOCOL_HEADER,
} from "../../src/amqp/frames.ts";
import { decodeMethod } from "../../src/amqp/method-codec.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { methodFrame } from "../support/frames.ts";
import { AMQP_PORT } from "./machine.ts";

/** Large enough for every body to be one frame. */
export const FRAME_MAX_BYTES = 1024 * 1024;
/** A lapse of the lease may reach clients this much later. */
const AFTERMATH_MS = 500;
const WITH_CONTENT = ["basic.deliver", "basic.get-ok", "basic.return"];
const CAPABILITIES = ["consumer_cancel_notify", "connection.blocked"];
const LOG_IN = Buffer.concat([
  methodFrame(0, "connection.start-ok", {
    clientProperties: new Map([
      ["capabilities", tableField(new Map(CAPABILITIES.map((it) => [it, booleanField(true)])))],
    ]),
    mechanism: "PLAIN",
    response: Buffer.from("\0guest\0guest"),
  }),
  methodFrame(0, "connection.tune-ok", { frameMax: FRAME_MAX_BYTES }),
  methodFrame(0, "connection.open", { virtualHost: "/" }),
]);

/** The connection is over. `close` is the broker's method, if it sent one. */
export class Closed {
  constructor(close) {
    this.close = close;
  }
}

/** An AMQP connection with one channel, over a simulated socket. */
export class Client {
  closed;
  /** By method name, for what is no answer to a call. */
  on = {};
  #world;
  #socket;
  #unparsed = Buffer.alloc(0);
  #unfinished;
  #call;

  static async open(world, machine) {
    const address = { host: machine.name, port: AMQP_PORT };
    const socket = await world.network.connect(world.clientProcess, address).catch(() => {
      throw new Closed();
    });
    const client = new Client(world, socket);
    await client.#exchange(PROTOCOL_HEADER, "connection.start");
    await client.#exchange(LOG_IN, "connection.open-ok");
    await client.call("channel.open");
    return client;
  }

  constructor(world, socket) {
    this.#world = world;
    this.#socket = socket;
    this.run = socket.other.process;
    this.name = `client ${socket.local.port} of ${socket.remote.host}`;
    this.openedAtMs = world.scheduler.nowMs;
    socket.onReadable(() => this.#read());
  }

  /** Whether its node has had its lease for as long as this connection has lasted. */
  get isCovered() {
    return this.run.keptLeaseSince(this.openedAtMs - AFTERMATH_MS);
  }

  write(bytes) {
    if (this.closed) throw this.closed;
    this.#socket.write([bytes], () => {});
  }

  send(name, fields) {
    this.write(methodFrame(1, name, fields));
  }

  call(name, fields) {
    return this.#exchange(methodFrame(1, name, fields), `${name}-`);
  }

  async sleep(delayMs) {
    await this.#world.scheduler.sleep(delayMs);
    if (this.closed) throw this.closed;
  }

  hangUp(close) {
    if (this.closed) return;
    this.#world.note(`${this.name} ends ${close?.replyText ?? ""}`);
    this.closed = new Closed(close);
    this.#socket.destroy();
    this.#call?.reject(this.closed);
  }

  #exchange(bytes, answerPrefix) {
    this.write(bytes);
    return new Promise((resolve, reject) => {
      this.#call = { answerPrefix, resolve, reject };
    });
  }

  #read() {
    while (this.#socket.isReadable) {
      const chunk = this.#socket.read();
      let bytes = this.#unparsed.length > 0 ? Buffer.concat([this.#unparsed, chunk]) : chunk;
      while (!this.closed && bytes.length >= 8 && bytes.length >= 8 + bytes.readUInt32BE(3)) {
        const end = 7 + bytes.readUInt32BE(3);
        if (bytes[0] === FRAME_METHOD) this.#takeMethod(decodeMethod(bytes.subarray(7, end)));
        if (bytes[0] === FRAME_CONTENT_HEADER) this.#takeHeader(bytes.subarray(7, end));
        if (bytes[0] === FRAME_BODY) this.#dispatch(this.#unfinished, bytes.subarray(7, end));
        bytes = bytes.subarray(end + 1);
      }
      this.#unparsed = bytes;
    }
    if (this.#socket.hasEnded) this.hangUp();
  }

  #takeMethod(method) {
    if (method.name === "connection.close" || method.name === "channel.close") this.hangUp(method);
    else if (method.name === "connection.blocked") this.#world.count("blockedConnections", this.name);
    else if (WITH_CONTENT.includes(method.name)) this.#unfinished = method;
    else this.#dispatch(method);
  }

  #takeHeader(payload) {
    this.#unfinished.headers = PropertyList.decode(payload.subarray(CONTENT_HEADER_PREFIX_BYTES)).headers;
  }

  #dispatch(method, body) {
    this.on[method.name]?.(method, body);
    if (!this.#call || !method.name.startsWith(this.#call.answerPrefix)) return;
    this.#call.resolve(method);
    this.#call = undefined;
  }
}
