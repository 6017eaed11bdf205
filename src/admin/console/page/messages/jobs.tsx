import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { JobStatus } from "../../../../broker/messages/job-status.ts";
import { counted, whole } from "../../../diagnosis/figures.ts";
import { route, send } from "../api/requests.ts";
import { showToast } from "../forms/dialog.tsx";
import { Meter, Panel } from "../parts/layout.tsx";
import { localTime, Muted, Name, StateBadge, visible } from "../parts/text.tsx";
import { refreshAll, usePolled } from "../state/polling.ts";

const JOBS_REST_MS = 1000;
const MAX_ENDED_SHOWN = 3;
const MAX_TARGETS_NAMED = 5;
const PAST_TENSE = { move: "Moved", copy: "Copied", delete: "Deleted", release: "Released" } as const;

export const JOB_VERBS = { move: "Move", copy: "Copy", delete: "Delete", release: "Release" } as const;

export function jobPath({ vhost, id }: JobStatus): string {
  return route`message-jobs/${vhost}/${id}`;
}

/** Goes after a count of messages. */
export function targetsOf({ targets }: JobStatus): string {
  if (targets.length <= 1) return targets.map(({ queue }) => ` to ${queue}`).join();
  const named = targets.slice(0, MAX_TARGETS_NAMED).map(({ queue, messages }) => `${whole(messages)} to ${queue}`);
  const others = targets.length - named.length;
  return `: ${named.join(", ")}${others > 0 ? `, and the rest to ${counted(others, "other queue")}` : ""}`;
}

export function skippedBy({ skipped: { in_use: inUse, no_origin: noOrigin } }: JobStatus): string {
  const reasons = [
    inUse > 0 && `${whole(inUse)} in use`,
    noOrigin > 0 && `${whole(noOrigin)} without a queue to go back to`,
  ];
  return inUse + noOrigin > 0 ? `Left where they are: ${reasons.filter(Boolean).join(", ")}.` : "";
}

/** The jobs on one queue, whoever started them. They run in the broker, and go on if this page is closed. */
export function JobList({ vhost, queue, onEnd }: { vhost: string; queue: string; onEnd: () => void }): VNode | null {
  const { data } = usePolled<JobStatus[]>(route`message-jobs/${vhost}`, JOBS_REST_MS);
  const jobs = (data ?? [])
    .filter((job) => job.queue === queue && !job.dry_run)
    .sort((a, b) => b.started_at.localeCompare(a.started_at));
  const ended = jobs.filter(({ state }) => state !== "running");

  const knownEnded = useRef<readonly string[] | undefined>(undefined);
  useEffect(() => {
    if (!data) return;
    const known = knownEnded.current;
    knownEnded.current = ended.map(({ id }) => id);
    if (!known || ended.every(({ id }) => known.includes(id))) return;
    onEnd();
    refreshAll();
  }, [data]);

  const shown = jobs.filter((job) => ended.indexOf(job) < MAX_ENDED_SHOWN);
  if (shown.length === 0) return null;
  return (
    <Panel title="Jobs">
      {shown.map((job) => (
        <JobRow key={job.id} job={job} />
      ))}
    </Panel>
  );
}

function JobRow({ job }: { job: JobStatus }): VNode {
  const isRunning = job.state === "running";
  const cancel = (): Promise<void> =>
    send("DELETE", jobPath(job)).then(refreshAll, (error: Error) => showToast(error.message));
  return (
    <div class="job">
      <StateBadge of={job.state} />
      <div>
        {PAST_TENSE[job.action]} {counted(job.processed, "message")}
        {visible(targetsOf(job))}
        {isRunning && ` so far, having looked at ${whole(job.scanned)} of ${whole(job.total)}`}. {skippedBy(job)}{" "}
        {job.reason && <b>{visible(job.reason)}. </b>}
        <Muted>
          Started by <Name of={job.user} /> at {localTime(job.started_at)}.
        </Muted>
        {isRunning && <Meter share={job.scanned / job.total} />}
      </div>
      {isRunning && (
        <button type="button" onClick={cancel}>
          Stop
        </button>
      )}
    </div>
  );
}
