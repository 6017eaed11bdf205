import type { QueueCommand } from "../state/commands.ts";

/** How a leader changes its queue. No callback is called at once, and none after the leader's term has ended. */
export interface Journal {
  /**
   * Logs a command. A classic queue applies it at once and a quorum queue when it is committed; either way it has
   * been applied, and is durable, when `done` is called.
   */
  write(command: QueueCommand, bytes: Buffer | undefined, done: () => void): void;
  /** Applies a command that a restart may forget. Only a classic queue has those. */
  applyUnlogged(command: QueueCommand, bytes: Buffer | undefined): void;
  /** Calls back when every write so far is done. */
  afterWrites(done: () => void): void;
  /** Whether unlogged messages are being pushed to the disk. `afterWrites` then waits for that too. */
  readonly isSpilling: boolean;
}
