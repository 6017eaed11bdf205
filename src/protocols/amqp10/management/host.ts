import type { Caller } from "../../../broker/access/caller.ts";
import type { QueueClient } from "../../../groups/client/queue-client.ts";

/** What management needs of the session on which a request came. */
export interface ManagementHost {
  readonly caller: Caller;
  /** Resolves when what the session has published to the queue has arrived. */
  arrivedAt(queue: QueueClient): Promise<void>;
  /** Rejects with an `AmqpError` if the token is refused. */
  renewToken(token: Buffer): Promise<void>;
}
