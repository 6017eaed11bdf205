import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import { asText, booleanField, tableField, textField } from "../field-table.ts";
import { FRAME_METHOD, FRAME_MIN_BYTES, HEARTBEAT_FRAME, PROTOCOL_HEADER } from "../frames.ts";
import { type Frame, FrameStream } from "../framing/frame-stream.ts";
import { decodeMethod, encodeMethodFrame } from "../method-codec.ts";
import type { AmqpMethod, MethodName, MethodOf } from "../methods.ts";
import type { ClientEndpoint } from "./endpoint.ts";
import { BrokerRefusal, ClientFailure, explain } from "./errors.ts";

/** A client has this one channel. */
export const CHANNEL = 1;

const FRAME_MAX_BYTES = 128 * 1024;
const ANSWER_TIMEOUT_SECONDS = 60;
const GOODBYE = { replyCode: 200, replyText: "", classId: 0, methodId: 0 } as const;
const CAPABILITIES = ["authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify"];
/** Heartbeats are sent twice in each negotiated period. A broker that is silent for two whole periods is lost. */
const SILENT_TICKS_MAX = 4;

/** Handles messages and confirms. It sees each frame before the client decodes it, and copies what it keeps. */
export interface FrameReceiver {
  /** Returns whether it has handled the frame. `nowMs` is when the read that brought it began. */
  take(frame: Frame, nowMs: number): boolean;
  endOfRead(): void;
}

export interface AmqpClientOptions {
  /** The `connection_name` that the broker shows. */
  readonly name: string;
  /** 0 for no heartbeats. */
  readonly heartbeatSeconds: number;
  /** Hears of a failure while no call is waiting. Otherwise that call is rejected with it. */
  onFailure(failure: ClientFailure): void;
  /** Called with the broker's reason when it blocks publishing, and with undefined when that ends. */
  onBlocked?(reason: string | undefined): void;
}

/**
 * A connection to any AMQP 0-9-1 broker, with one channel and one call at a time. It is built on the broker's own codec
 * because client libraries decode a message's properties, which rounds large integers and loses the types of headers.
 */
export class AmqpClient {
  receiver: FrameReceiver | undefined;
  frameMaxBytes = FRAME_MAX_BYTES;
  /** The broker's product and version. */
  server = "";
  isBlocked = false;
  readonly #endpoint: ClientEndpoint;
  readonly #options: AmqpClientOptions;
  readonly #socket: Duplex;
  readonly #frames = new FrameStream(FRAME_MAX_BYTES);
  #awaited: { name: MethodName; resolve(method: AmqpMethod): void; reject(error: Error): void } | undefined;
  #isOpen = false;
  #endedBy: ClientFailure | undefined;
  #heartbeats: NodeJS.Timeout | undefined;
  #silentTicks = 0;

  constructor(endpoint: ClientEndpoint, options: AmqpClientOptions) {
    this.#endpoint = endpoint;
    this.#options = options;
    this.#socket = endpoint
      .dial((chunk) => this.#read(chunk))
      .on("error", (error) => this.#lose(explain(error)))
      .on("end", () => this.#lose("closed by the other side"));
  }

  get hasEnded(): boolean {
    return this.#endedBy !== undefined;
  }

  async open(): Promise<void> {
    this.write(PROTOCOL_HEADER);
    const { serverProperties: about } = await this.#expect("connection.start");
    const [weir, product, version] = ["weir_version", "product", "version"].map((key) => asText(about.get(key)));
    this.server = weir ? `Weir ${weir}` : `${product ?? "unknown"} ${version ?? ""}`.trim();
    const login = { mechanism: this.#endpoint.mechanism, response: this.#endpoint.login(), locale: "en_US" };
    const clientProperties = new Map([
      ["product", textField("Weir")],
      ["connection_name", textField(this.#options.name)],
      ["capabilities", tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)])))],
    ]);
    this.send({ name: "connection.start-ok", clientProperties, ...login });
    const { frameMax } = await this.#expect("connection.tune");
    this.frameMaxBytes = Math.max(FRAME_MIN_BYTES, Math.min(frameMax || FRAME_MAX_BYTES, FRAME_MAX_BYTES));
    const heartbeat = this.#endpoint.heartbeatSeconds ?? this.#options.heartbeatSeconds;
    if (heartbeat > 0 && !this.#endedBy) this.#heartbeats = setInterval(() => this.#beat(), heartbeat * 500).unref();
    this.send({ name: "connection.tune-ok", channelMax: CHANNEL, frameMax: this.frameMaxBytes, heartbeat });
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

  /** Like `write`, but all that is written in one turn of the event loop shares a system call. */
  writeSoon(chunks: readonly Buffer[]): void {
    if (this.#socket.writableCorked === 0) {
      this.#socket.cork();
      process.nextTick(() => this.#socket.uncork());
    }
    for (const chunk of chunks) this.write(chunk);
  }

  /** Stops reading after the present chunk, so that TCP slows the broker. */
  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    if (this.#socket.isPaused()) this.#socket.resume();
  }

  /** When this resolves, the broker has read all that was written before. It has no deadline: `abort` ends it. */
  async close(): Promise<void> {
    await this.closeChannel();
    await this.call({ name: "connection.close", ...GOODBYE }, "connection.close-ok");
    this.#markEnded(this.#closedHere());
    this.#socket.destroy();
  }

  /** Ends it at once. A TCP reset also discards what the kernel still holds, so the broker gets no more. */
  abort(): void {
    if (this.#endedBy) return;
    const failure = this.#closedHere();
    this.#markEnded(failure);
    this.#awaited?.reject(failure);
    const socket = this.#socket;
    if (socket instanceof Socket && !(socket instanceof TLSSocket) && !socket.connecting) socket.resetAndDestroy();
    else socket.destroy();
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

  #read(chunk: Buffer): void {
    const frames = this.#frames;
    const nowMs = performance.now();
    this.#silentTicks = 0;
    frames.feed(chunk);
    try {
      while (!this.#endedBy && frames.advance()) {
        if (this.receiver?.take(frames, nowMs) || frames.type !== FRAME_METHOD) continue;
        this.#handle(decodeMethod(frames.bytes.subarray(frames.start, frames.end)));
      }
    } catch (error) {
      this.#lose(`its answer is not AMQP 0-9-1: ${explain(error)}`, false);
    }
    this.receiver?.endOfRead();
  }

  #handle(method: AmqpMethod): void {
    const { address } = this.#endpoint;
    if (method.name === this.#awaited?.name) {
      this.#awaited.resolve(method);
      this.#awaited = undefined;
    } else if (method.name === "connection.blocked" || method.name === "connection.unblocked") {
      this.isBlocked = method.name === "connection.blocked";
      this.#options.onBlocked?.(method.name === "connection.blocked" ? method.reason : undefined);
    } else if (method.name === "channel.close") {
      this.send({ name: "channel.close-ok" });
      this.#report(new BrokerRefusal(address, "channel", method));
    } else if (method.name === "connection.close") {
      this.send({ name: "connection.close-ok" });
      this.#end(new BrokerRefusal(address, "connection", method));
    } else if (method.name === "basic.cancel") {
      const reason = "it does so when the queue is deleted";
      this.#options.onFailure(new ClientFailure(`${address} cancelled a consumer`, reason, false));
    }
  }

  /** Counts ticks and not time, so that a pause of this process does not pass for the broker's silence. */
  #beat(): void {
    if (this.#socket.isPaused()) this.#silentTicks = 0;
    if (++this.#silentTicks > SILENT_TICKS_MAX) this.#lose("its heartbeats have stopped");
    else if (this.#socket.writableLength === 0) this.write(HEARTBEAT_FRAME);
  }

  #lose(reason: string, isTransient = true): void {
    const what = this.#isOpen ? "lost the connection to" : "cannot connect to";
    this.#end(new ClientFailure(`${what} ${this.#endpoint.address}`, reason, isTransient));
  }

  #closedHere(): ClientFailure {
    return new ClientFailure(`no connection to ${this.#endpoint.address}`, "closed by this side", false);
  }

  #end(failure: ClientFailure): void {
    if (this.#endedBy) return;
    this.#markEnded(failure);
    this.#socket.destroy();
    this.#report(failure);
  }

  #markEnded(failure: ClientFailure): void {
    this.#endedBy = failure;
    clearInterval(this.#heartbeats);
  }

  #report(failure: ClientFailure): void {
    const awaited = this.#awaited;
    this.#awaited = undefined;
    if (awaited) awaited.reject(failure);
    else this.#options.onFailure(failure);
  }
}
