/**
 * The endpoints of one kind: a connection's sessions, or a session's links. Each side numbers them for the frames that it
 * sends. The client's number is free when it has ended the endpoint, and ours only when we have too, which may be later.
 */
export class EndpointTable<Endpoint> {
  /** The highest number that either side may use. */
  readonly max: number;
  readonly #byClientNumber = new Map<number, Endpoint>();
  readonly byOwnNumber = new Map<number, Endpoint>();
  /** Caches the last lookup, since most frames go to the same endpoint as the one before. */
  #latestNumber = -1;
  #latest: Endpoint | undefined;

  constructor(max: number) {
    this.max = max;
  }

  get all(): Endpoint[] {
    return [...this.byOwnNumber.values()];
  }

  find(clientNumber: number): Endpoint | undefined {
    if (clientNumber !== this.#latestNumber) {
      this.#latestNumber = clientNumber;
      this.#latest = this.#byClientNumber.get(clientNumber);
    }
    return this.#latest;
  }

  /** Our number is the client's own if that is free. Returns undefined if none is. */
  add(clientNumber: number, make: (ownNumber: number) => Endpoint): Endpoint | undefined {
    if (this.byOwnNumber.size > this.max) return undefined;
    let ownNumber = Math.min(clientNumber, this.max);
    while (this.byOwnNumber.has(ownNumber)) ownNumber = (ownNumber + 1) % (this.max + 1);
    const endpoint = make(ownNumber);
    this.#byClientNumber.set(clientNumber, endpoint);
    this.byOwnNumber.set(ownNumber, endpoint);
    this.#latestNumber = -1;
    return endpoint;
  }

  endedByClient(clientNumber: number): void {
    this.#byClientNumber.delete(clientNumber);
    this.#latestNumber = -1;
    this.#latest = undefined;
  }
}
