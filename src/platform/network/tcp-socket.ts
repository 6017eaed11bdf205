import { readSync, writeSync, writevSync } from "node:fs";
import net from "node:net";
import { ChunkPool, LARGE_CHUNK_BYTES, SMALL_CHUNK_BYTES } from "../chunk-pool.ts";
import { withoutFirstBytes } from "../partial-write.ts";
import type { Address, Endpoints, Socket } from "./network.ts";
import { isUnanswered } from "./tcp-table.ts";

/** A socket is read ahead of its reader until it has this much. Stopping and starting again costs two system calls. */
export const READ_AHEAD_BYTES = 16 * 1024;
const MAX_SPARE_BYTES = 2 * 1024 * 1024;
/** What Node reports for every socket on Windows, where only the stream can read and write. */
const NO_DESCRIPTOR = -1;

/** The kernel reads every socket into this, one at a time. */
const inlet: Buffer = Buffer.allocUnsafeSlow(READ_AHEAD_BYTES);
const chunks = new ChunkPool(MAX_SPARE_BYTES);

interface Accepted {
  _handle: { readonly fd: number } | null;
}

/**
 * A client's socket without TLS. Node's streams would allocate for every read and queue every write, which for one
 * small message costs more than the broker's own work.
 */
export class TcpSocket implements Socket {
  readonly local: Address;
  readonly remote: Address;
  bufferedBytes = 0;
  readonly #socket: net.Socket;
  readonly #fd: number;
  #filling: Buffer | undefined;
  #lent: Buffer | undefined;
  /**
   * Set while the kernel probably has more. The stream is then paused, and `read` asks the kernel itself, so that
   * a busy client's bytes wait there for their turn, and not in this process.
   */
  #isBacklogged = false;
  #listener: () => void = () => {};

  /** `accepted` is paused. It has at most the rest of one read in its buffer, which came after a PROXY header. */
  constructor(accepted: net.Socket, { local, remote }: Endpoints) {
    this.local = local;
    this.remote = remote;
    const early: Buffer | undefined = accepted.readableLength > 0 ? accepted.read() : undefined;
    // A server has no `onread` option, so the connection moves to a socket that has.
    const donor = accepted as unknown as Accepted;
    const handle = donor._handle;
    donor._handle = null;
    accepted.destroy();
    const onread = { buffer: inlet, callback: (count: number): boolean => this.#received(inlet, count) };
    this.#socket = new net.Socket({ handle, onread, allowHalfOpen: true } as net.SocketConstructorOpts);
    this.#fd = handle?.fd ?? NO_DESCRIPTOR;
    // An error destroys the socket, which `hasEnded` reports.
    this.#socket.on("error", () => {});
    if (early && !this.#received(early, early.length)) this.#socket.pause();
  }

  get isReadable(): boolean {
    return (this.bufferedBytes > 0 || this.#isBacklogged) && !this.#socket.destroyed;
  }

  get hasEnded(): boolean {
    return (this.#socket.readableEnded && this.bufferedBytes === 0) || this.#socket.destroyed;
  }

  onReadable(listener: () => void): void {
    this.#listener = listener;
    this.#socket.on("end", listener).on("close", listener);
  }

  read(): Buffer | undefined {
    if (this.#isBacklogged) {
      this.#readAtOnce();
      this.#isBacklogged = this.bufferedBytes === LARGE_CHUNK_BYTES;
      if (!this.#isBacklogged) this.#socket.resume();
    }
    const bytes = this.#filling?.subarray(0, this.bufferedBytes);
    this.#lent = this.#filling;
    this.#filling = undefined;
    this.bufferedBytes = 0;
    return bytes;
  }

  recycle(): void {
    if (this.#lent) chunks.giveBack(this.#lent);
    this.#lent = undefined;
  }

  write(parts: readonly Buffer[], sent: () => void): void {
    const rest = withoutFirstBytes(parts, this.#writeAtOnce(parts));
    if (rest.length === 0) sent();
    else writeAll(this.#socket, rest, sent);
  }

  isUnanswered(): Promise<boolean> {
    return isUnanswered(this.#socket);
  }

  end(): void {
    this.#socket.end();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  /** Returns whether to read on. */
  #received(source: Buffer, count: number): boolean {
    const at = this.bufferedBytes;
    this.bufferedBytes += count;
    this.#filling ??= chunks.take(Math.max(count, SMALL_CHUNK_BYTES));
    if (this.bufferedBytes > this.#filling.length)
      this.#filling = chunks.enlarge(this.#filling, at, this.bufferedBytes);
    source.copy(this.#filling, at, 0, count);
    this.#isBacklogged = this.bufferedBytes >= READ_AHEAD_BYTES;
    this.#listener();
    return !this.#isBacklogged;
  }

  #readAtOnce(): void {
    // The descriptor of a socket that is closed may be another's by now.
    if (this.#fd === NO_DESCRIPTOR || this.#socket.destroyed) return;
    const at = this.bufferedBytes;
    this.#filling = this.#filling
      ? chunks.enlarge(this.#filling, at, LARGE_CHUNK_BYTES)
      : chunks.take(LARGE_CHUNK_BYTES);
    try {
      this.bufferedBytes += readSync(this.#fd, this.#filling, at, LARGE_CHUNK_BYTES - at, null);
    } catch {
      // The stream takes over: it waits if the kernel has nothing, and finds the end of a socket that has failed.
    }
  }

  /** Returns how much the kernel has taken. */
  #writeAtOnce(parts: readonly Buffer[]): number {
    // The descriptor of a socket that is closed may be another's by now.
    if (this.#fd === NO_DESCRIPTOR || !this.#socket.writable || this.#socket.writableLength > 0) return 0;
    try {
      return parts.length === 1 ? writeSync(this.#fd, parts[0] as Buffer) : writevSync(this.#fd, parts);
    } catch {
      // The stream waits if the kernel is full, and meets any other error again.
      return 0;
    }
  }
}

export function writeAll(socket: net.Socket, parts: readonly Buffer[], sent: () => void): void {
  const last = parts.length - 1;
  if (last > 0) socket.cork();
  for (let i = 0; i <= last; i++) socket.write(parts[i] as Buffer, i === last ? sent : undefined);
  if (last > 0) socket.uncork();
}
