import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { asText, booleanField, type FieldTable, tableField, textField } from "../../amqp/field-table.ts";
import { FRAME_METHOD, PROTOCOL_HEADER } from "../../amqp/frames.ts";
import { decodeMethod, encodeMethodFrame } from "../../amqp/method-codec.ts";
import type { AmqpMethod, MethodName, MethodOf } from "../../amqp/methods.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { type Frame, FrameStream } from "../../protocols/amqp091/frame-stream.ts";
import { explain } from "../client/errors.ts";
import type { AmqpEndpoint } from "./endpoint.ts";

/** A client has this one channel. */
export const CHANNEL = 1;

const FRAME_MAX_BYTES = 128 * 1024;
const ANSWER_TIMEOUT_SECONDS = 60;
const GOODBYE = { replyCode: 200, replyText: "", classId: 0, methodId: 0 } as const;
const CAPABILITIES = ["authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify"];
const CLIENT_PROPERTIES: FieldTable = new Map([
  ["product", textField("weir perf")],
  ["connection_name", textField("weir perf")],
  ["capabilities", tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)])))],
]);

/** Each read is handled to its end before the next, so all sockets share one buffer. */
const READ_BUFFER: Buffer = Buffer.allocUnsafe(256 * 1024);

/** The path of messages, which sees each frame before it is decoded. */
export interface Receiver {
  /** Answers whether the frame was its own. `nowMs` is when the read that brought it began. */
  take(frame: Frame, nowMs: number): boolean;
  endOfRead(): void;
}

/** The broker closed the channel or the connection. */
class Refusal extends OperatorError {
  readonly code: number;

  constructor(address: string, { replyCode, replyText }: { replyCode: number; replyText: string }) {
    super(`${address} refused: ${replyText}`);
    this.code = replyCode;
  }
}

/** As much of an AMQP client as a load needs: one connection, one channel, one call at a time. */
export class Client {
  receiver: Receiver | undefined;
  frameMaxBytes = FRAME_MAX_BYTES;
  /** The broker's product and version. */
  server = "";
  isBlocked = false;
  readonly #endpoint: AmqpEndpoint;
  readonly #onFailure: (error: OperatorError) => void;
  readonly #socket: Socket;
  readonly #frames = new FrameStream(FRAME_MAX_BYTES);
  #awaited: { name: MethodName; resolve(method: AmqpMethod): void; reject(error: Error): void } | undefined;
  #isOpen = false;
  #endedBy: OperatorError | undefined;

  /** `onFailure` hears of a failure that no call was waiting to be told of. */
  constructor(endpoint: AmqpEndpoint, onFailure: (error: OperatorError) => void) {
    this.#endpoint = endpoint;
    this.#onFailure = onFailure;
    this.#socket = endpoint
      .dial({ buffer: READ_BUFFER, callback: (length) => this.#read(length) })
      .on("error", (error) => this.#lose(explain(error).trim()))
      .on("end", () => this.#lose("closed by the other side"));
  }

  async open(): Promise<void> {
    this.write(PROTOCOL_HEADER);
    const { serverProperties: about } = await this.#expect("connection.start");
    const [weir, product, version] = ["weir_version", "product", "version"].map((key) => asText(about.get(key)));
    this.server = weir ? `Weir ${weir}` : `${product ?? "unknown"} ${version ?? ""}`.trim();
    const login = { mechanism: "PLAIN", response: this.#endpoint.login(), locale: "en_US" };
    this.send({ name: "connection.start-ok", clientProperties: CLIENT_PROPERTIES, ...login });
    const { frameMax } = await this.#expect("connection.tune");
    this.frameMaxBytes = Math.min(frameMax || FRAME_MAX_BYTES, FRAME_MAX_BYTES);
    // No heartbeats: they would wait behind the load, and a slow broker is a result, not a failure.
    this.send({ name: "connection.tune-ok", channelMax: CHANNEL, frameMax: this.frameMaxBytes, heartbeat: 0 });
    await this.call({ name: "connection.open", virtualHost: this.#endpoint.vhost }, "connection.open-ok");
    await this.openChannel();
    this.#isOpen = true;
  }

  async openChannel(): Promise<void> {
    await this.call({ name: "channel.open" }, "channel.open-ok");
  }

  async closeChannel(): Promise<void> {
    this.send({ name: "channel.close", ...GOODBYE });
    await this.#next("channel.close-ok");
  }

  send(method: AmqpMethod): void {
    this.write(encodeMethodFrame(method.name.startsWith("connection.") ? 0 : CHANNEL, method));
  }

  call<Name extends MethodName>(method: AmqpMethod, answer: Name): Promise<MethodOf<Name>> {
    this.send(method);
    return this.#expect(answer);
  }

  /** `onWritten` is called once `bytes` may be changed. */
  write(bytes: Buffer, onWritten?: () => void): void {
    if (!this.#endedBy) this.#socket.write(bytes, onWritten);
  }

  /** When this resolves, the broker has read all that was written before. It has no deadline: `abort` ends it. */
  async close(): Promise<void> {
    await this.closeChannel();
    await this.call({ name: "connection.close", ...GOODBYE }, "connection.close-ok");
    this.#endedBy = new OperatorError("the connection is closed");
    this.#socket.destroy();
  }

  /** A reset also discards what the kernel still holds, which would otherwise load the broker after the run. */
  abort(): void {
    if (this.#endedBy) return;
    this.#endedBy = new OperatorError("the run has ended");
    this.#awaited?.reject(this.#endedBy);
    if (this.#socket instanceof TLSSocket || this.#socket.connecting) this.#socket.destroy();
    else this.#socket.resetAndDestroy();
  }

  #expect<Name extends MethodName>(name: Name): Promise<MethodOf<Name>> {
    const giveUp = (): void => this.#lose(`no ${name} within ${ANSWER_TIMEOUT_SECONDS} s`);
    const deadline = setTimeout(giveUp, ANSWER_TIMEOUT_SECONDS * 1000);
    return this.#next(name).finally(() => clearTimeout(deadline));
  }

  #next<Name extends MethodName>(name: Name): Promise<MethodOf<Name>> {
    if (this.#endedBy) return Promise.reject(this.#endedBy);
    return new Promise((resolve, reject) => {
      this.#awaited = { name, resolve: resolve as (method: AmqpMethod) => void, reject };
    });
  }

  #read(length: number): boolean {
    const frames = this.#frames;
    const nowMs = performance.now();
    frames.feed(READ_BUFFER.subarray(0, length));
    try {
      while (frames.advance()) {
        if (this.receiver?.take(frames, nowMs) || frames.type !== FRAME_METHOD) continue;
        this.#handle(decodeMethod(frames.bytes.subarray(frames.start, frames.end)));
      }
    } catch (error) {
      this.#lose(`its answer is not AMQP 0-9-1: ${explain(error)}`);
    }
    this.receiver?.endOfRead();
    return true;
  }

  #handle(method: AmqpMethod): void {
    const { address } = this.#endpoint;
    if (method.name === this.#awaited?.name) {
      this.#awaited.resolve(method);
      this.#awaited = undefined;
    } else if (method.name === "connection.blocked" || method.name === "connection.unblocked") {
      this.isBlocked = method.name === "connection.blocked";
    } else if (method.name === "channel.close") {
      this.send({ name: "channel.close-ok" });
      this.#report(new Refusal(address, method));
    } else if (method.name === "connection.close") {
      this.send({ name: "connection.close-ok" });
      this.#end(new Refusal(address, method));
    } else if (method.name === "basic.cancel") {
      this.#onFailure(new OperatorError(`${address} cancelled a consumer, as it does when its queue is deleted`));
    }
  }

  #lose(cause: string): void {
    const what = this.#isOpen ? "lost the connection to" : "cannot connect to";
    this.#end(new OperatorError(`${what} ${this.#endpoint.address} (${cause})`));
  }

  #end(error: OperatorError): void {
    if (this.#endedBy) return;
    this.#endedBy = error;
    this.#socket.destroy();
    this.#report(error);
  }

  #report(error: OperatorError): void {
    if (this.#awaited) this.#awaited.reject(error);
    else this.#onFailure(error);
    this.#awaited = undefined;
  }
}

/** Opens clients, and ends them all at once: also those that are still connecting. */
export class Clients {
  readonly #all: Client[] = [];
  readonly #onFailure: (error: OperatorError) => void;
  #isAborted = false;

  constructor(onFailure: (error: OperatorError) => void) {
    this.#onFailure = onFailure;
  }

  get blockedCount(): number {
    return this.#all.filter((client) => client.isBlocked).length;
  }

  async open(endpoint: AmqpEndpoint): Promise<Client> {
    if (this.#isAborted) throw new OperatorError("the run has ended");
    const client = new Client(endpoint, this.#onFailure);
    this.#all.push(client);
    await client.open();
    return client;
  }

  abort(): void {
    this.#isAborted = true;
    for (const client of this.#all) client.abort();
  }
}
