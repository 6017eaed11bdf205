// What a job that moves, copies or deletes messages is asked to do, and how far it has come.
import type { MessageFilter } from "../../queue/message/filter.ts";

export const JOB_ACTIONS = ["move", "copy", "delete", "release"] as const;
export type JobAction = (typeof JOB_ACTIONS)[number];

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

/** It crosses links as JSON, and is what the HTTP API returns. */
export interface JobStatus {
  readonly id: string;
  readonly node: string;
  readonly user: string;
  readonly vhost: string;
  readonly queue: string;
  readonly action: JobAction;
  readonly to: string | null;
  readonly to_origin: boolean;
  readonly dry_run: boolean;
  readonly state: "running" | "done" | "cancelled" | "failed";
  /** Why it failed, or what a running job waits for. */
  readonly reason: string | null;
  readonly total: number;
  readonly scanned: number;
  readonly processed: number;
  readonly targets: readonly { readonly queue: string; readonly messages: number }[];
  /** Messages that matched and stay in the source. */
  readonly skipped: { readonly in_use: number; readonly no_origin: number };
  readonly started_at: string;
  readonly ended_at: string | null;
}
