import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { JobStatus } from "../../../../broker/messages/job-status.ts";
import { counted, whole } from "../../../diagnosis/figures.ts";
import { getJson, route, send } from "../api/requests.ts";
import { DialogForm } from "../forms/dialog.tsx";
import { Choice, NameField, TextField, textOf } from "../forms/fields.tsx";
import { Meter, Notice } from "../parts/layout.tsx";
import { visible } from "../parts/text.tsx";
import { JOB_VERBS, jobPath, skippedBy, targetsOf } from "./jobs.tsx";
import type { SearchTerms } from "./shapes.ts";

const TARGETS = [
  ["queue", "Another queue"],
  ["origin", "The queue in which each last died"],
] as const;

interface JobFormProps {
  readonly vhost: string;
  readonly queue: string;
  readonly action: JobStatus["action"];
  /** With neither, it is all of the queue. */
  readonly selection: { readonly ids?: readonly string[]; readonly filter?: SearchTerms };
  /** The selection in words. */
  readonly scope: string;
}

/** The first submit is a dry run, which says how many messages go where. Only the second starts the job. */
export function JobForm({ vhost, queue, action, selection, scope }: JobFormProps): VNode {
  const [isToOrigin, setToOrigin] = useState(false);
  const [dryRun, setDryRun] = useState<JobStatus | undefined>(undefined);
  /** Counts the edits of the form. A dry run that began before the last one says nothing of what the form now asks. */
  const editCount = useRef(0);
  const edited = (): void => {
    editCount.current++;
    setDryRun(undefined);
  };
  useEffect(() => edited, []);

  const path = route`queues/${vhost}/${queue}/messages/${action}`;
  const count = async (order: object): Promise<undefined> => {
    const begunAt = editCount.current;
    let job = await send<JobStatus>("POST", path, { ...order, dry_run: true });
    while (editCount.current === begunAt) {
      if (job.state === "failed" || job.state === "cancelled") {
        setDryRun(undefined);
        throw new Error(job.reason ?? "The count was cancelled.");
      }
      setDryRun(job);
      if (job.state === "done") return;
      job = await getJson<JobStatus>(`${jobPath(job)}?wait=1`);
    }
    await send("DELETE", jobPath(job));
  };
  const hasTarget = action === "move" || action === "copy";
  const isCounted = dryRun?.state === "done";
  const submit = async (form: FormData): Promise<string | undefined> => {
    const target = !hasTarget ? {} : isToOrigin ? { to_origin: true } : { to: textOf(form, "to") };
    const order = { ...selection, ...target, count: Number(textOf(form, "count")) || undefined };
    if (!isCounted) return count(order);
    // What has arrived since the count was not agreed to.
    await send("POST", path, { ...order, count: dryRun.processed });
    return `Started to ${action} ${counted(dryRun.processed, "message")}.`;
  };
  return (
    <DialogForm
      title={`${JOB_VERBS[action]} ${scope} of ${queue}`}
      verb={isCounted ? `${JOB_VERBS[action]} ${counted(dryRun.processed, "message")}` : "Count them"}
      isDestructive={isCounted && action === "delete"}
      isReady={!isCounted || dryRun.processed > 0}
      onSubmit={submit}
    >
      <div class="stack" onInput={edited}>
        {hasTarget && (
          <Choice
            label="Target"
            name="target"
            options={TARGETS}
            onChoose={(target) => setToOrigin(target === "origin")}
          />
        )}
        {hasTarget && !isToOrigin && <NameField label="Queue" name="to" listPath={route`queues/${vhost}`} />}
        {!selection.ids && <TextField label="At most" name="count" type="number" min={1} placeholder="all" />}
      </div>
      {dryRun && !isCounted && (
        <div>
          Counting: {whole(dryRun.scanned)} of {whole(dryRun.total)}
          <Meter share={dryRun.scanned / dryRun.total} />
        </div>
      )}
      {isCounted && (
        <Notice tone="warn">
          This {action === "copy" ? "copies" : `${action}s`} {counted(dryRun.processed, "message")}
          {!hasTarget ? ", and cannot be undone" : visible(targetsOf(dryRun))}. {skippedBy(dryRun)}
        </Notice>
      )}
    </DialogForm>
  );
}
