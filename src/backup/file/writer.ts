import type { FileHandle } from "node:fs/promises";

const STEP_BYTES = 8 * 1024 * 1024;

/**
 * Appends to a file in large steps, each of which is written and synced while the next is gathered. One sync of a whole
 * backup would hold up the syncs of a node on the same disk, and with them its confirms.
 */
export class SteppedWriter {
  readonly #file: FileHandle;
  #gathering: Buffer = Buffer.allocUnsafeSlow(STEP_BYTES);
  #spare: Buffer = Buffer.allocUnsafeSlow(STEP_BYTES);
  #gatheredBytes = 0;
  #writing: Promise<void> = Promise.resolve();

  constructor(file: FileHandle) {
    this.#file = file;
  }

  /** Calls must not overlap. */
  async write(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      const count = bytes.copy(this.#gathering, this.#gatheredBytes, at);
      at += count;
      this.#gatheredBytes += count;
      if (this.#gatheredBytes === STEP_BYTES) await this.#beginStep();
    }
  }

  /** Resolves when all is durable. */
  async finish(): Promise<void> {
    await this.#beginStep();
    await this.#writing;
  }

  async #beginStep(): Promise<void> {
    await this.#writing;
    const step = this.#gathering.subarray(0, this.#gatheredBytes);
    [this.#gathering, this.#spare] = [this.#spare, this.#gathering];
    this.#gatheredBytes = 0;
    this.#writing = this.#file.writeFile(step).then(() => this.#file.datasync());
    // The next call reports a failure.
    this.#writing.catch(() => {});
  }
}
