const RESOLVED = Promise.resolve();
const SEGMENT_BYTES = 32 * 1024;
const CONNECT_TIMEOUT_MS = 2000;
const SYN_RETRY_MS = 1000;
const END = Buffer.alloc(0);
const FAST_BYTES_PER_MS = 100_000;

/** The way from one host to another. What is sent while it is cut waits, as TCP would send it again. */
class Route {
  cuts = 0;
  /** A cut that fails a dial at once, and does not leave it to time out. */
  refusals = 0;
  extraDelayMs = 0;
  bytesPerMs = FAST_BYTES_PER_MS;
}

/** One end of a connection: an ordered stream of bytes each way, with a window. */
class Socket {
  other;
  isBlackHole = false;
  isDestroyed = false;
  #network;
  #listener;
  #inFlight = [];
  #arrivalMs = 0;
  #isStalled = false;
  #unread = [];
  /** Written here and not yet read there. */
  #outstandingBytes = 0;
  #unsent = [];
  #hasSentEnd = false;
  #hasHeardEnd = false;

  constructor(network, process, local, remote) {
    this.#network = network;
    this.process = process;
    this.local = local;
    this.remote = remote;
    this.route = network.route(local.host, remote.host);
    network.sockets.add(this);
  }

  get isReadable() {
    return this.#unread.length > 0;
  }

  get hasEnded() {
    return this.isDestroyed || (this.#hasHeardEnd && this.#unread.length === 0);
  }

  onReadable(listener) {
    this.#listener = listener;
    if (this.isReadable || this.hasEnded) this.process.soon(listener);
  }

  read() {
    const chunk = this.#unread.shift();
    if (!chunk) return undefined;
    this.other.#freeWindow(chunk.length);
    if (this.hasEnded) this.process.soon(this.#notify);
    return chunk;
  }

  write(chunks, sent) {
    if (!this.#hasSentEnd) {
      const { random } = this.#network;
      const bytes = Buffer.concat(chunks);
      this.#network.checksum = (31 * this.#network.checksum + bytes.length + bytes[bytes.length >> 1]) | 0;
      this.#outstandingBytes += bytes.length;
      for (let at = 0, size = 0; at < bytes.length; at += size) {
        size = random.percent(3) ? 1 + random.below(Math.min(bytes.length, SEGMENT_BYTES)) : SEGMENT_BYTES;
        this.#send(size >= bytes.length && at === 0 ? bytes : bytes.subarray(at, at + size));
      }
    }
    // As in Node, a write that the kernel takes at once is answered in the same turn.
    if (this.#outstandingBytes <= this.#network.windowBytes && this.#unsent.length === 0)
      return void RESOLVED.then(sent);
    this.#unsent.push(sent);
    this.#freeWindow(0);
  }

  end() {
    if (!this.#hasSentEnd) this.#send(END);
    this.#hasSentEnd = true;
  }

  destroy() {
    if (this.isDestroyed) return;
    this.end();
    this.isDestroyed = true;
    for (const chunk of this.#unread.splice(0)) this.other.#freeWindow(chunk.length);
    this.#freeWindow(0);
    this.process.soon(this.#notify);
    if (this.other.isDestroyed) for (const socket of [this, this.other]) this.#network.sockets.delete(socket);
  }

  /** Loses what is on its way from this end, and tells the other end nothing. */
  vanish() {
    this.#hasSentEnd = true;
    this.#inFlight = [];
    this.destroy();
  }

  reset() {
    this.vanish();
    this.other.vanish();
  }

  resume() {
    if (!this.#isStalled) return;
    this.#isStalled = false;
    this.#schedule();
  }

  #notify = () => this.#listener?.();

  #freeWindow(bytes) {
    this.#outstandingBytes -= bytes;
    if (this.#outstandingBytes > this.#network.windowBytes && !this.isDestroyed) return;
    while (this.#unsent.length > 0) this.process.soon(this.#unsent.shift());
  }

  #send(bytes) {
    const { scheduler } = this.#network;
    const soonestMs = scheduler.nowMs + this.#network.delayMs(this.route);
    this.#arrivalMs = Math.max(this.#arrivalMs, soonestMs) + bytes.length / this.route.bytesPerMs;
    if (this.#inFlight.push({ bytes, atMs: this.#arrivalMs }) === 1) this.#schedule();
  }

  #schedule() {
    const { scheduler } = this.#network;
    if (this.#inFlight.length > 0) scheduler.at(Math.max(scheduler.nowMs, this.#inFlight[0].atMs), this.#arrive);
  }

  #arrive = () => {
    const { other } = this;
    this.#isStalled = this.route.cuts > 0 || this.isBlackHole;
    if (this.#isStalled || this.#inFlight.length === 0) return;
    const { bytes } = this.#inFlight.shift();
    this.#schedule();
    if (other.isDestroyed) return this.#freeWindow(bytes.length);
    if (bytes === END) other.#hasHeardEnd = true;
    else other.#unread.push(bytes);
    other.process.run(other.#notify);
  };
}

/** All the hosts' sockets, and the routes between them. */
export class Network {
  sockets = new Set();
  /** Of the size and a sample of every write. */
  checksum = 0;
  #routes = new Map();
  #listeners = new Map();
  #lastPort = 30_000;

  constructor(scheduler, random) {
    this.scheduler = scheduler;
    this.random = random;
    this.windowBytes = random.pick([2, 16, 256]) * 1024;
    this.jitterMs = random.pick([0.2, 2, 8]);
  }

  route(from, to) {
    const key = `${from}>${to}`;
    if (!this.#routes.has(key)) this.#routes.set(key, new Route());
    return this.#routes.get(key);
  }

  delayMs(route) {
    return 0.05 + (this.jitterMs * this.random.below(1000)) / 1000 + route.extraDelayMs;
  }

  /** Cuts each of the `[from, to]` pairs, and returns the function that mends them. */
  cut(pairs, refuses = false) {
    const change = (step) => {
      for (const [from, to] of pairs) {
        this.route(from, to).cuts += step;
        if (refuses) this.route(from, to).refusals += step;
      }
      for (const socket of this.sockets) socket.resume();
    };
    change(1);
    return () => change(-1);
  }

  socketsOf(host) {
    return [...this.sockets].filter(({ local, isDestroyed }) => local.host === host && !isDestroyed);
  }

  /** What a process sees as its platform's network. */
  of(process) {
    const listen = async (address, accept) => {
      const key = `${address.host}:${address.port}`;
      const listener = { process, accept, isOpen: true };
      this.#listeners.set(key, listener);
      return { address, close: () => Object.assign(listener, { isOpen: false }) };
    };
    return {
      listen: (address, _backlog, accept) => listen(address, accept),
      listenSecure: (address, _secret, accept) => listen(address, accept),
      connectSecure: (address) => this.connect(process, address),
    };
  }

  connect(process, remote) {
    const local = { host: process.host, port: ++this.#lastPort };
    const [there, back] = [this.route(local.host, remote.host), this.route(remote.host, local.host)];
    return new Promise((resolve, reject) => {
      const attempt = (waitedMs) => {
        const listener = this.#listeners.get(`${remote.host}:${remote.port}`);
        const isRefused = there.refusals + back.refusals > 0 || !listener?.isOpen || listener.process.isDead;
        if (isRefused || waitedMs >= CONNECT_TIMEOUT_MS) return reject(new Error("cannot connect"));
        if (there.cuts + back.cuts > 0 || listener.process.isFrozen) {
          return process.after(SYN_RETRY_MS, () => attempt(waitedMs + SYN_RETRY_MS));
        }
        const [near, far] = [
          new Socket(this, process, local, remote),
          new Socket(this, listener.process, remote, local),
        ];
        near.other = far;
        far.other = near;
        listener.process.soon(() => (listener.isOpen ? listener.accept(far) : far.destroy()));
        resolve(near);
      };
      this.scheduler.after(this.delayMs(there) + this.delayMs(back), () => attempt(0), process);
    });
  }
}
