import type { AmqpError } from "../amqp/errors.ts";
import type { ExchangeRecord, QueueRecord } from "./records.ts";

export interface CommandOutcome {
  /** Why nothing was done. */
  readonly refusal?: AmqpError;
  /** The queue that a declare made or found. */
  readonly queue?: QueueRecord;
  readonly createdQueues: readonly QueueRecord[];
  readonly deletedQueues: readonly QueueRecord[];
  /** The exchanges that went by their own rules, because they were auto-delete or not durable. */
  readonly endedExchanges?: readonly ExchangeRecord[];
  /** The queues whose members have changed. */
  readonly movedQueues?: readonly QueueRecord[];
  /** Any queue may now have other effective arguments. */
  readonly havePoliciesChanged?: boolean;
  /** Someone who is connected may have lost a right. */
  readonly hasAccessChanged?: boolean;
}

/** Success, with no queue for the node to start or stop. */
export const DONE: CommandOutcome = { createdQueues: [], deletedQueues: [] };
export const ACCESS_CHANGED: CommandOutcome = { ...DONE, hasAccessChanged: true };

/**
 * A command after validation: its outcome if there is nothing to change, or else a function that makes the change and
 * cannot fail.
 * Making a plan only reads the state, and refuses by throwing an `AmqpError`.
 */
export type CommandPlan = CommandOutcome | (() => CommandOutcome);
