import type { Log } from "../../log/log.ts";
import type { Clock } from "../../platform/clock.ts";
import type { Random } from "../../platform/random.ts";

/** What the groups of a node need of that node. */
export interface HostContext {
  readonly log: Log;
  readonly clock: Clock;
  readonly random: Random;
  /** Storage has failed, or the node cannot judge what it has to apply, and it must stop. */
  readonly failed: (error: Error) => void;
}
