import { booleanField, tableField } from "../../../src/amqp/field-table.ts";
import {
  CONTENT_HEADER_PREFIX_BYTES,
  FRAME_BODY,
  FRAME_CONTENT_HEADER,
  FRAME_METHOD,
  PROTOCOL_HEADER,
} from "../../../src/amqp/frames.ts";
import { decodeMethod } from "../../../src/amqp/method-codec.ts";
import { PropertyList } from "../../../src/amqp/property-list.ts";
import { methodFrame } from "../../support/frames.ts";
import { Client } from "../client.ts";
import { ChannelPublisher } from "./publisher.ts";
import { ChannelTaker } from "./taker.ts";

/** Large enough for every body to be one frame. */
export const FRAME_MAX_BYTES = 1024 * 1024;
const NOT_FOUND = 404;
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

/** A connection of AMQP 0-9-1 with one channel. */
export class ChannelClient extends Client {
  /** By method name, for what is no answer to a call. */
  on = {};
  #unparsed = Buffer.alloc(0);
  #unfinished;
  #call;

  async logIn() {
    await this.#exchange(PROTOCOL_HEADER, "connection.start");
    await this.#exchange(LOG_IN, "connection.open-ok");
    await this.call("channel.open");
  }

  async publisher(queue, isTransactional = false) {
    await this.call(isTransactional ? "tx.select" : "confirm.select");
    return new ChannelPublisher(this, queue, isTransactional);
  }

  taker(queue) {
    return new ChannelTaker(this, queue);
  }

  send(name, fields) {
    this.write(methodFrame(1, name, fields));
  }

  call(name, fields) {
    return this.#exchange(methodFrame(1, name, fields), `${name}-`);
  }

  take(chunk) {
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

  #exchange(bytes, answerPrefix) {
    this.write(bytes);
    const answer = new Promise((resolve) => {
      this.#call = { answerPrefix, resolve };
    });
    return this.unlessClosed(answer);
  }

  #takeMethod(method) {
    const { name, replyCode, replyText } = method;
    if (name === "connection.close" || name === "channel.close")
      this.hangUp({ replyText, isNotFound: replyCode === NOT_FOUND });
    else if (name === "connection.blocked") this.world.count("blockedConnections", this.name);
    else if (WITH_CONTENT.includes(name)) this.#unfinished = method;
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
