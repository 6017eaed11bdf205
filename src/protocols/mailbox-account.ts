import type { Pool } from "../flow/pools/pool.ts";

const MAX_BYTES = 1024 * 1024;
/** The limit while the mailboxes of all connections together have filled the node's pool. */
const OWN_BYTES = 8 * 1024;

/** The memory of what waits in the mailboxes of one connection's channels. */
export class MailboxAccount {
  readonly #pool: Pool;
  #bytes = 0;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Whether the connection must not be read until its channels have caught up. */
  get isFull(): boolean {
    return this.#bytes > OWN_BYTES && (this.#bytes > MAX_BYTES || this.#pool.isFull);
  }

  /** `bytes` is negative for what has left a mailbox. */
  add(bytes: number): void {
    this.#bytes += bytes;
    this.#pool.add(bytes);
  }
}
