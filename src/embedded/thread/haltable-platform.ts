import type { Clock, Timer } from "../../platform/clock.ts";
import type { Logger } from "../../platform/logger.ts";
import type { Network, Socket } from "../../platform/network/network.ts";
import type { Platform } from "../../platform/platform.ts";

interface Closable {
  close(): unknown;
}

const MIN_SOCKETS_TO_PRUNE = 64;

/**
 * The platform of one node, which `halt` takes away as the end of a process would: no timer fires, no call to the disk
 * returns, and every port, socket and file is closed.
 */
export class HaltablePlatform {
  readonly parts: Platform;
  readonly #timers = new Set<Timer>();
  readonly #sockets = new Set<Socket>();
  /** Servers, directories and files. */
  readonly #open = new Set<Closable>();
  readonly #calls = new Set<Promise<unknown>>();
  #pruneAtCount = MIN_SOCKETS_TO_PRUNE;
  #isHalted = false;

  constructor(platform: Platform) {
    this.parts = {
      ...platform,
      clock: this.#clockOver(platform.clock),
      disk: this.#guard(platform.disk),
      network: this.#networkOver(platform.network),
    };
  }

  silencing(logger: Logger): Logger {
    const at = (level: keyof Logger) => (fields: object, message: string) => {
      if (!this.#isHalted) logger[level](fields, message);
    };
    return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  }

  /** Resolves when another node may take the ports and the data directory. */
  async halt(): Promise<void> {
    this.#isHalted = true;
    for (const timer of this.#timers) timer.cancel();
    for (const socket of this.#sockets) socket.destroy();
    await Promise.allSettled(this.#calls);
    // Files come before the directory, whose lock protects them.
    for (const handle of [...this.#open].reverse()) await handle.close();
  }

  #clockOver(clock: Clock): Clock {
    const track = (timer: Timer): Timer => {
      if (this.#isHalted) timer.cancel();
      else this.#timers.add(timer);
      return {
        cancel: (): void => {
          this.#timers.delete(timer);
          timer.cancel();
        },
      };
    };
    return {
      ...clock,
      after: (delayMs, action) => {
        const timer = clock.after(delayMs, () => {
          this.#timers.delete(timer);
          action();
        });
        return track(timer);
      },
      every: (periodMs, action) => track(clock.every(periodMs, action)),
      soon: (action) => clock.soon(() => this.#isHalted || action()),
    };
  }

  #networkOver(network: Network): Network {
    const keeping = (accept: (socket: Socket) => void) => (socket: Socket) => this.#keep(socket) && accept(socket);
    const listening: Omit<Network, "connectSecure"> = {
      listen: (address, backlog, accept, ...rest) => network.listen(address, backlog, keeping(accept), ...rest),
      listenSecure: (address, secrets, accept, ...rest) =>
        network.listenSecure(address, secrets, keeping(accept), ...rest),
    };
    return {
      ...this.#guard(listening),
      connectSecure: async (...given) => {
        const socket = await network.connectSecure(...given);
        return this.#keep(socket) ? socket : never();
      },
    };
  }

  /** Returns whether the node may have it. */
  #keep(socket: Socket): boolean {
    if (this.#isHalted) {
      socket.destroy();
      return false;
    }
    // A socket has one listener, which is the node's, so those that have ended are looked for now and then.
    if (this.#sockets.size >= this.#pruneAtCount) {
      for (const kept of this.#sockets) if (kept.hasEnded) this.#sockets.delete(kept);
      this.#pruneAtCount = Math.max(MIN_SOCKETS_TO_PRUNE, 2 * this.#sockets.size);
    }
    this.#sockets.add(socket);
    return true;
  }

  /** After the halt, its methods do nothing and never return. So do those of whatever they open. */
  #guard<Target extends object>(target: Target): Target {
    return new Proxy(target, {
      get: (_, key) => {
        const member = Reflect.get(target, key);
        if (typeof member !== "function") return member;
        return (...given: unknown[]) => {
          if (this.#isHalted) return never();
          if (key === "close") this.#open.delete(target as Closable);
          return this.#follow(Promise.resolve(member.apply(target, given)));
        };
      },
    });
  }

  #follow(started: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const settle = (finish: (outcome: unknown) => void, outcome: unknown): void => {
        this.#calls.delete(call);
        if (!this.#isHalted) finish(outcome);
      };
      const call = started.then(
        (result) => {
          if (isClosable(result)) this.#open.add(result);
          settle(resolve, isClosable(result) ? this.#guard(result) : result);
        },
        (error) => settle(reject, error),
      );
      this.#calls.add(call);
    });
  }
}

function isClosable(value: unknown): value is Closable {
  return typeof (value as Partial<Closable> | undefined)?.close === "function";
}

/** A new one each time, since a shared one would keep all who wait for it from being collected. */
function never(): Promise<never> {
  return new Promise(() => {});
}
