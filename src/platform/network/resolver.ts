import dns, { type LookupAddress } from "node:dns";

const LOOKUP_WAIT_MS = 1000;

/**
 * Looks up the names of peers. A lookup cannot be cancelled and occupies a thread, so each name has one at a time, and
 * a result that comes too late for one caller serves the next.
 */
export class Resolver {
  readonly #lookups = new Map<string, Promise<LookupAddress[]>>();
  readonly #lastKnown = new Map<string, LookupAddress[]>();

  /** While the name server is slow or down, returns the addresses that it last gave. */
  async resolve(host: string): Promise<LookupAddress[]> {
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_, reject) => {
      const slow = (): void => reject(new Error(`the name server takes over ${LOOKUP_WAIT_MS} ms to look up ${host}`));
      timer = setTimeout(slow, LOOKUP_WAIT_MS);
    });
    try {
      return await Promise.race([this.#lookups.get(host) ?? this.#lookUp(host), timeout]);
    } catch (error) {
      const addresses = this.#lastKnown.get(host);
      if (!addresses) throw error;
      return addresses;
    } finally {
      clearTimeout(timer);
    }
  }

  #lookUp(host: string): Promise<LookupAddress[]> {
    const lookup = new Promise<LookupAddress[]>((resolve, reject) => {
      dns.lookup(host, { all: true, hints: dns.ADDRCONFIG }, (cause, addresses) => {
        if (cause) {
          const isUnknown = cause.code === "ENOTFOUND";
          if (isUnknown) this.#lastKnown.delete(host);
          const fault = isUnknown ? "does not know" : `failed (${cause.code}) to look up`;
          reject(new Error(`the name server ${fault} ${host}`, { cause }));
        } else {
          this.#lastKnown.set(host, addresses);
          resolve(addresses);
        }
      });
    }).finally(() => this.#lookups.delete(host));
    this.#lookups.set(host, lookup);
    return lookup;
  }
}
