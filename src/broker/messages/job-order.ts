import type { MessageFilter } from "../../queue/message/filter.ts";
import type { JobAction } from "./job-status.ts";

/** A move or a copy has either `to` or `toOrigin`, and the others have neither. A release ends the wait of delayed messages. */
export interface JobOrder {
  readonly action: JobAction;
  /** The names of the source and of the target. */
  readonly queue: string;
  readonly to?: string;
  readonly toOrigin: boolean;
  readonly filter: MessageFilter;
  readonly ids?: readonly number[];
  readonly maxCount?: number;
  readonly isDryRun: boolean;
}
