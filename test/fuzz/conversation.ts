// Well-formed methods in any order. Names come from a small stock, so that they often meet.
import { booleanField, tableField, textField } from "../../src/amqp/field-table.ts";
import { METHODS } from "../../src/amqp/methods.ts";
import { PropertyList, shortString } from "../../src/amqp/property-list.ts";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";

const REPLY_TO = "amq.rabbitmq.reply-to";
const QUEUES = ["a", "b", "c"];
const EXCHANGES = ["x", "y"];
const ODD_NAMES = ["", "amq.topic", "amq.headers", REPLY_TO, `${REPLY_TO}.x`, "#", "__proto__", "é".repeat(127)];

const long = (value) => ({ type: "long", value: BigInt(value) });
const array = (...value) => ({ type: "array", value });
const texts = (...values) => values.map(textField);
const SMALL = [0, 1, 2, 5].map(long);
const ODD_FIELDS = [
  ...[-1, 255, 2 ** 32, 315_360_000_000, 2n ** 63n - 1n, -(2n ** 63n)].map(long),
  ...texts("", "x".repeat(300)),
  { type: "void" },
  { type: "double", value: Number.NaN },
  { type: "longstr", value: Buffer.of(0xff) },
  booleanField(true),
  array(long(1), tableField(new Map())),
  tableField(new Map()),
];
const ANY_QUEUE = {
  "x-message-ttl": SMALL,
  "x-expires": [1, 50].map(long),
  "x-max-length": SMALL,
  "x-max-length-bytes": SMALL,
  "x-overflow": texts("drop-head", "reject-publish", "reject-publish-dlx"),
  "x-dead-letter-exchange": texts("", ...EXCHANGES),
  "x-single-active-consumer": [booleanField(true)],
};
const CLASSIC = { ...ANY_QUEUE, "x-max-priority": SMALL };
const QUORUM = { ...ANY_QUEUE, "x-delivery-limit": SMALL, "x-dead-letter-strategy": texts("at-least-once") };
const death = (count) =>
  tableField(new Map(Object.entries({ queue: textField("a"), reason: textField("expired"), count })));
const OTHER = {
  "alternate-exchange": texts(...EXCHANGES),
  "x-match": texts("all", "any"),
  "x-priority": SMALL,
  "x-consumer-timeout": SMALL,
  "x-delivery-count": SMALL,
  "x-death": [...SMALL, ...ODD_FIELDS].map((count) => array(death(count))),
  CC: [array(...texts(...QUEUES))],
  BCC: [array(textField("b"))],
};

const COMMON = [
  ...Array(10).fill("basic.publish"),
  ...["consume", "consume", "get", "get", "ack", "nack", "nack", "reject", "cancel", "qos", "recover"].map(
    (m) => `basic.${m}`,
  ),
  ...["declare", "bind", "bind", "unbind", "purge", "delete"].map((method) => `queue.${method}`),
  ...["declare", "bind", "delete"].map((method) => `exchange.${method}`),
  "channel.close",
];
const IN_TRANSACTION = [...COMMON, "tx.commit", "tx.commit", "tx.commit", "tx.rollback"];

export class Conversation {
  #random;
  #usual = COMMON;

  constructor(random) {
    this.#random = random;
  }

  /** For a channel that has just been opened. */
  mode() {
    const name = this.#random.pick(["tx.select", "confirm.select", "basic.qos"]);
    this.#usual = name === "tx.select" ? IN_TRANSACTION : COMMON;
    const replies = methodFrame(1, "basic.consume", { queue: REPLY_TO, noAck: true });
    return Buffer.concat([methodFrame(1, name), ...(this.#random.percent(50) ? [replies] : [])]);
  }

  /** Makes the stock of names anew, but for what it gets wrong. */
  furnishings() {
    return [
      ...QUEUES.map((queue) => methodFrame(1, "queue.delete", { queue })),
      ...EXCHANGES.map((exchange) => methodFrame(1, "exchange.delete", { exchange })),
      ...EXCHANGES.map((exchange) => this.#method("exchange.declare", { exchange, passive: false, internal: false })),
      ...QUEUES.map((queue) => this.#method("queue.declare", { queue, passive: false })),
      ...QUEUES.map((queue) => this.#method("queue.bind", { queue, exchange: this.#random.pick(EXCHANGES) })),
    ];
  }

  next() {
    const { pick, percent } = this.#random;
    return this.#method(pick(percent(1) ? Object.keys(METHODS) : this.#usual));
  }

  #method(name, given = {}) {
    const fields = Object.entries(METHODS[name][2]).map(([key, type]) => [key, this.#argument(name, key, type)]);
    const method = methodFrame(1, name, { ...Object.fromEntries(fields), ...given });
    return name === "basic.publish" ? Buffer.concat([method, this.#content()]) : method;
  }

  #argument(name, key, type) {
    const { pick, percent, below } = this.#random;
    if (type === "bit") return percent({ durable: 90, immediate: 0.5, multiple: 50, requeue: 50 }[key] ?? 15);
    if (type === "longstr") return Buffer.from(pick(ODD_NAMES));
    if (type === "table" && name !== "queue.declare") return this.#table(OTHER);
    if (type === "table")
      return percent(50) ? this.#table(CLASSIC) : this.#table(QUORUM).set("x-queue-type", textField("quorum"));
    if (type !== "shortstr") return key === "prefetchSize" && percent(95) ? 0 : below(4);
    if (percent(4)) return pick(ODD_NAMES);
    if (key === "type") return pick(["direct", "fanout", "topic", "headers"]);
    if (key === "exchange" && name === "basic.publish" && percent(60)) return "";
    return pick(["exchange", "source", "destination"].includes(key) ? EXCHANGES : QUEUES);
  }

  #table(stock) {
    const { pick, percent } = this.#random;
    const chosen = Object.entries(stock).filter(([key]) => percent(key === "x-dead-letter-exchange" ? 70 : 20));
    return new Map(chosen.map(([key, values]) => [key, pick(percent(10) ? ODD_FIELDS : values)]));
  }

  #content() {
    const { pick, percent, below } = this.#random;
    const properties = new PropertyList();
    const maybe = (chance, name, value) => percent(chance) && properties.values.set(name, value);
    if (percent(40)) properties.headers = this.#table(OTHER);
    maybe(70, "deliveryMode", Buffer.of(pick([1, 2, 2])));
    maybe(30, "priority", Buffer.of(pick([0, 1, 9, 255])));
    maybe(10, "replyTo", shortString(Buffer.from(pick([REPLY_TO, "a"]))));
    maybe(20, "expiration", shortString(Buffer.from(pick(["0", "1", "20", "315360000000"]))));
    const body = Buffer.alloc(percent(3) ? 100_000 : below(4));
    const header = headerFrame(1, body.length, properties.encode());
    return body.length > 0 ? Buffer.concat([header, bodyFrame(1, body)]) : header;
  }
}
