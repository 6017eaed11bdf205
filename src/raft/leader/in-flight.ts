interface SentAppend {
  readonly lastIndex: number;
  readonly sizeBytes: number;
}

/** The appends that one follower has been sent and has not acknowledged, oldest first. */
export class InFlight {
  readonly #appends: SentAppend[] = [];
  #sizeBytes: number = 0;

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  add(lastIndex: number, sizeBytes: number): void {
    this.#appends.push({ lastIndex, sizeBytes });
    this.#sizeBytes += sizeBytes;
  }

  releaseThrough(index: number): void {
    for (let oldest = this.#appends[0]; oldest !== undefined && oldest.lastIndex <= index; oldest = this.#appends[0]) {
      this.#sizeBytes -= oldest.sizeBytes;
      this.#appends.shift();
    }
  }

  clear(): void {
    this.#appends.length = 0;
    this.#sizeBytes = 0;
  }
}
