// Starting, following and cancelling the jobs that move, copy and delete messages.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { whole } from "../../../broker/definitions/shapes.ts";
import type { JobOrder } from "../../../broker/messages/job-order.ts";
import { JOB_ACTIONS, type JobAction, type JobStatus } from "../../../broker/messages/job-status.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { within } from "../../within.ts";
import { found, HttpError, parse } from "../errors.ts";
import { sendList } from "../listing.ts";
import { openTo, type Requester } from "../requester.ts";
import { requireLeader, withTimeout } from "../timeouts.ts";
import { filterOf, filterShape, messageId } from "./selection.ts";

const JOB = "/message-jobs/:vhost/:job";
const MAX_IDS = 10_000;
const MAX_WAIT_SECONDS = 20;
/** One request to another node waits no longer than this, since a node counts as silent after 2 s. */
const WAIT_STEP_MS = 1000;
/** A cancelled job first completes its round, or waits a second for that. */
const CANCEL_WAIT_MS = 3000;

const selectionFields = {
  // An empty text is in every body, and most likely comes from a variable that was not set.
  filter: filterShape.refine(({ contains }) => contains !== "", "'contains' must not be empty").default({}),
  ids: z.array(messageId).max(MAX_IDS).optional(),
  count: whole.pipe(z.int().min(1)).optional(),
  dry_run: z.boolean().default(false),
};
const selectionShape = z.strictObject(selectionFields);
const transferShape = z
  .strictObject({ ...selectionFields, to: z.string().optional(), to_origin: z.boolean().default(false) })
  .refine(({ to, to_origin }) => (to !== undefined) !== to_origin, "it needs either 'to' or 'to_origin'");
const waitQuery = z.object({ wait: z.coerce.number().min(0).max(MAX_WAIT_SECONDS).default(0) });

/** Asks a node about one of its jobs. */
interface JobInquiry {
  readonly id: string;
  readonly cancels: boolean;
  /** How long to wait for the job's end before replying. */
  readonly waitMs: number;
}

export function addJobRoutes(api: FastifyInstance, node: NodeView): void {
  const { messages, broker, context } = node;
  const open = openTo("management");
  const listing = new NodeQuery(node, "list-message-jobs", () => messages.jobs.map(({ status }) => status));
  const inquiry = new NodeQuery(node, "follow-message-job", async ({ id, cancels, waitMs }: JobInquiry) => {
    const job = messages.jobs.find((other) => other.id === id);
    if (cancels) job?.cancel();
    if (job && waitMs > 0) await within(node, waitMs, job.ended);
    return job?.status ?? null;
  });

  /** The job that the path names, once it has ended or `waitMs` have passed. */
  async function follow(requester: Requester, cancels: boolean, waitMs: number): Promise<JobStatus> {
    const [id, vhost] = [requester.param("job"), requester.vhost()];
    const untilMs = context.clock.nowMs() + waitMs;
    const own = messages.jobs.find((job) => job.id === id)?.status;
    const candidates = own ? [own] : await inquiry.askAll({ id, cancels: false, waitMs: 0 });
    let status = found(
      candidates.find((job) => job && isVisible(job, requester, [vhost])) ?? undefined,
      `${requester.subject}. A job is forgotten when its node stops`,
    );
    for (let leftMs = waitMs; status.state === "running" && leftMs > 0; leftMs = untilMs - context.clock.nowMs()) {
      const { member } = broker.nodes.named(status.node);
      const later = await inquiry.ask(member, { id, cancels, waitMs: Math.min(leftMs, WAIT_STEP_MS) });
      if (!later) throw new HttpError(503, `node '${status.node}', which ran the job, does not answer`);
      status = later;
    }
    return status;
  }

  for (const action of JOB_ACTIONS) {
    api.post(`/queues/:vhost/:queue/messages/${action}`, open, async ({ requester, body }, reply) => {
      const order = orderOf(action, requester.param("queue"), body);
      const caller = requester.caller();
      await withTimeout(node, () => caller.withQueue(order.queue, (queue) => requireLeader(node, queue)));
      return reply.code(202).send(messages.start(caller, order).status);
    });
  }
  for (const url of ["/message-jobs", "/message-jobs/:vhost"]) {
    api.get(url, open, async ({ requester }, reply) => {
      const vhosts = requester.vhosts();
      const jobs = (await listing.askAll(null)).flat().filter((job) => isVisible(job, requester, vhosts));
      return sendList(
        reply,
        jobs.sort((a, b) => Date.parse(b.started_at) - Date.parse(a.started_at)),
      );
    });
  }
  api.get(JOB, open, ({ requester, query }) => follow(requester, false, 1000 * parse(waitQuery, query).wait));
  api.delete(JOB, open, ({ requester }) => follow(requester, true, CANCEL_WAIT_MS));
}

function orderOf(action: JobAction, queue: string, body: unknown): JobOrder {
  const hasTarget = action === "move" || action === "copy";
  const given = hasTarget ? parse(transferShape, body) : { ...parse(selectionShape, body), to_origin: false };
  const { filter, ids, count, dry_run, to_origin } = given;
  const to = "to" in given ? given.to : undefined;
  return { action, queue, to, toOrigin: to_origin, filter: filterOf(filter), ids, maxCount: count, isDryRun: dry_run };
}

/** Whoever may read a queue may see and cancel the jobs on it. */
function isVisible(job: JobStatus, { user }: Requester, vhosts: readonly Vhost[]): boolean {
  const vhost = vhosts.find(({ name }) => name === job.vhost);
  return vhost !== undefined && user.permits(vhost, "read", job.queue);
}
