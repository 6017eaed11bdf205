import { type Address, formatAddress } from "../platform/network/network.ts";
import type { ConnectionContext } from "./context.ts";

const MAX_WAITING = 1024;
/** Even a node that is full reads some headers, since a client may take the place of one that has not logged in. */
const MIN_WAITING = 16;

/** The sockets whose PROXY header has not come yet. It bounds their number and their time. */
export class ProxiedSockets {
  readonly #context: ConnectionContext;
  readonly #room: () => number;
  /** A function for each that closes it, the oldest first. */
  readonly #waiting = new Set<(reason?: string) => void>();

  /** `room` returns how many more connections the node may have. */
  constructor(context: ConnectionContext, room: () => number) {
    this.#context = context;
    this.#room = room;
  }

  /** A `ProxyWatch`. */
  watch(peer: Address, destroy: () => void): (fault?: string) => void {
    const { clock, logger, settings } = this.#context;
    const limit = Math.min(MAX_WAITING, Math.max(MIN_WAITING, this.#room()));
    for (const dropOldest of this.#waiting) {
      if (this.#waiting.size < limit) break;
      dropOldest("it had sent no PROXY header, and a newer client needed its place");
    }
    const finish = (reason?: string): void => {
      timeout.cancel();
      this.#waiting.delete(drop);
      if (reason) logger.warn({ client: formatAddress(peer), reason }, "connection refused");
    };
    const drop = (reason?: string): void => {
      finish(reason);
      destroy();
    };
    const timeout = clock.after(settings.handshake_timeout, () => drop("its PROXY header took too long"));
    this.#waiting.add(drop);
    return finish;
  }

  close(): void {
    for (const drop of this.#waiting) drop();
  }
}
