/**
 * Lets tasks wait for a change, like a condition variable. `notify` wakes only those who wait already and tells them
 * nothing, so each must test its condition again.
 */
export class Signal {
  #next: Promise<void> | undefined;
  #resolve: (() => void) | undefined;

  next(): Promise<void> {
    this.#next ??= new Promise((resolve) => {
      this.#resolve = resolve;
    });
    return this.#next;
  }

  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await this.next();
  }

  notify(): void {
    this.#resolve?.();
    this.#next = undefined;
    this.#resolve = undefined;
  }
}
