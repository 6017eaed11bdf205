import { AMQP_PORT } from "./machine.ts";

/** A lapse of the lease may reach clients this much later. */
const AFTERMATH_MS = 500;

/** The connection is over. `close` is `{ replyText, isNotFound }`, if the broker gave a reason. */
export class Closed {
  constructor(close) {
    this.close = close;
  }
}

/**
 * A connection over a simulated socket. Each protocol adds `logIn()`, `take(chunk)`, `publisher(queue, isTransactional)`
 * and `taker(queue)`.
 */
export class Client {
  closed;
  /** How many publishers or takers use it side by side. */
  userCount = 1;
  #socket;
  #waits = new Set();

  static async open(Protocol, world, machine) {
    const address = { host: machine.name, port: AMQP_PORT };
    const socket = await world.network.connect(world.clientProcess, address).catch(() => {
      throw new Closed();
    });
    const client = new Protocol(world, socket);
    await client.logIn();
    return client;
  }

  constructor(world, socket) {
    this.world = world;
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

  /** Rejects with `Closed` if the connection ends first. */
  unlessClosed(promise) {
    return new Promise((resolve, reject) => {
      if (this.closed) reject(this.closed);
      this.#waits.add(reject);
      promise.then(resolve, reject).then(() => this.#waits.delete(reject));
    });
  }

  async sleep(delayMs) {
    await this.world.scheduler.sleep(delayMs);
    if (this.closed) throw this.closed;
  }

  hangUp(close) {
    if (this.closed) return;
    this.world.note(`${this.name} ends ${close?.replyText ?? ""}`);
    this.closed = new Closed(close);
    this.#socket.destroy();
    for (const reject of this.#waits) reject(this.closed);
  }

  #read() {
    while (this.#socket.isReadable) this.take(this.#socket.read());
    if (this.#socket.hasEnded) this.hangUp();
  }
}
