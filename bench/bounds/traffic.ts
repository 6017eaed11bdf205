import type { Channel } from "amqplib";
import { type AmqpClient, CHANNEL } from "../../src/amqp/client/client.ts";
import { FRAME_BODY, FRAME_CONTENT_HEADER, FRAME_END, FRAME_METHOD } from "../../src/amqp/frames.ts";
import { decodeMethod, encodeMethodFrame } from "../../src/amqp/method-codec.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";

export interface Load {
  readonly queue: string;
  readonly count: number;
  readonly bodyBytes: number;
  readonly exchange?: string;
  /** How many writes of 64 KiB may be unconfirmed. */
  readonly unconfirmedWrites?: number;
  /** Hears how many are confirmed so far. */
  readonly confirmed?: (count: number) => void;
  /** An integer header, with its value in each message. */
  readonly header?: { readonly name: string; valueAt(index: number): number };
}

const WRITE_BYTES = 64 * 1024;
const UNCONFIRMED_WRITES = 16;
const PREFETCH = 2000;
const [BASIC_CLASS, PERSISTENT] = [60, 2];

export async function declare(channel: Channel, queue: string, extraArguments: object = {}): Promise<void> {
  await channel.assertQueue(queue, { arguments: { "x-queue-type": "quorum", ...extraArguments } });
}

/** Publishes persistent messages, and closes the client once all are confirmed. */
export async function fill(client: AmqpClient, load: Load): Promise<void> {
  const { count, header, unconfirmedWrites = UNCONFIRMED_WRITES } = load;
  const one = message(load);
  const messageBytes = one.length;
  const chunk = Buffer.alloc(Math.ceil(WRITE_BYTES / messageBytes) * messageBytes, one);
  // The low six bytes of the value, which follows its name and the letter of its type.
  const valueOffset = header ? one.indexOf(header.name) + header.name.length + 3 : 0;
  const perWrite = chunk.length / messageBytes;
  await client.call({ name: "confirm.select", noWait: false }, "confirm.select-ok");
  let [sent, confirmed] = [0, 0];
  await new Promise<void>((resolve, reject) => {
    const sendMore = (): void => {
      load.confirmed?.(confirmed);
      if (confirmed === count) resolve();
      while (sent < count && sent - confirmed < unconfirmedWrites * perWrite) {
        const messages = Math.min(perWrite, count - sent);
        const bytes = (header ? Buffer.from(chunk) : chunk).subarray(0, messages * messageBytes);
        for (let i = 0; header && i < messages; i++) {
          bytes.writeUIntBE(header.valueAt(sent + i), i * messageBytes + valueOffset, 6);
        }
        client.write(bytes);
        sent += messages;
      }
    };
    client.receiver = {
      take({ bytes, start, end }): boolean {
        const method = decodeMethod(bytes.subarray(start, end));
        if (method.name === "basic.ack") confirmed = method.deliveryTag;
        if (method.name === "basic.nack") reject(new Error("a message was refused"));
        return method.name === "basic.ack";
      },
      endOfRead: sendMore,
    };
    sendMore();
  });
  client.receiver = undefined;
  await client.close();
}

/** Acknowledges `count` messages, and closes the client. */
export async function drain(client: AmqpClient, { queue, count }: Load): Promise<void> {
  await client.call({ name: "basic.qos", prefetchSize: 0, prefetchCount: PREFETCH, global: false }, "basic.qos-ok");
  let [received, acked] = [0, 0];
  await new Promise<void>((resolve) => {
    client.receiver = {
      take({ type }): boolean {
        if (type === FRAME_BODY && received < count) received++;
        return type !== FRAME_METHOD || acked < count;
      },
      endOfRead(): void {
        if (received === acked) return;
        acked = received;
        client.write(encodeMethodFrame(CHANNEL, { name: "basic.ack", deliveryTag: acked, multiple: true }));
        if (acked === count) resolve();
      },
    };
    const flags = { noLocal: false, noAck: false, exclusive: false, noWait: true, arguments: new Map() };
    client.write(encodeMethodFrame(CHANNEL, { name: "basic.consume", queue, consumerTag: "c", ...flags }));
  });
  await client.close();
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

/** Calls `step` with each number below `count`, `width` at a time. */
export async function repeat(count: number, width: number, step: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < count) await step(next++);
  };
  await Promise.all(Array.from({ length: width }, work));
}

function message({ exchange = "", queue: routingKey, bodyBytes, header: field }: Load): Buffer {
  const address = { reserved: 0, exchange, routingKey, mandatory: false, immediate: false };
  const header = Buffer.alloc(12);
  header.writeUInt16BE(BASIC_CLASS, 0);
  header.writeUInt32BE(bodyBytes, 8);
  const properties = new PropertyList();
  properties.values.set("deliveryMode", Buffer.of(PERSISTENT));
  if (field) properties.headers = new Map([[field.name, { type: "long", value: 0n }]]);
  return Buffer.concat([
    encodeMethodFrame(CHANNEL, { name: "basic.publish", ...address }),
    frame(FRAME_CONTENT_HEADER, Buffer.concat([header, properties.encode()])),
    frame(FRAME_BODY, Buffer.alloc(bodyBytes)),
  ]);
}

function frame(type: number, payload: Buffer): Buffer {
  const head = Buffer.of(type, 0, CHANNEL, 0, 0, 0, 0);
  head.writeUInt32BE(payload.length, 3);
  return Buffer.concat([head, payload, Buffer.of(FRAME_END)]);
}
