import { BindingList } from "./binding-list.ts";
import type { HeldBinding } from "./held-binding.ts";

const PAGE_MAX_BINDINGS = 1000;
/** A page is full once it has reached this, so its last binding may take it past. */
const PAGE_MAX_TEXT_BYTES = 256 * 1024;

/** Bindings that were made one after another. They are one line of a snapshot, which is kept until they change. */
export class BindingPage {
  readonly bindings = new BindingList();
  #textBytes = 0;
  #line: Buffer | undefined;

  get isEmpty(): boolean {
    return this.bindings.size === 0;
  }

  get isFull(): boolean {
    return this.bindings.size >= PAGE_MAX_BINDINGS || this.#textBytes >= PAGE_MAX_TEXT_BYTES;
  }

  add(binding: HeldBinding): void {
    binding.page = this;
    this.bindings.add(binding);
    this.#textBytes += binding.textBytes;
    this.#line = undefined;
  }

  remove(binding: HeldBinding): void {
    binding.page = undefined;
    this.bindings.noteRemovals(1);
    this.#textBytes -= binding.textBytes;
    this.#line = undefined;
  }

  line(vhost: string): Buffer {
    if (this.#line) return this.#line;
    const rows = this.bindings.toArray().map(({ row }) => row);
    this.#line = Buffer.from(`{"kind":"bindings","vhost":${JSON.stringify(vhost)},"rows":[${rows.join()}]}\n`);
    return this.#line;
  }
}
