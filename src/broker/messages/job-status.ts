// How far a job that moves, copies or deletes messages has come. It imports nothing, so that the console can use it.

export const JOB_ACTIONS = ["move", "copy", "delete", "release"] as const;
export type JobAction = (typeof JOB_ACTIONS)[number];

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
