// The members of queues, at RabbitMQ's paths.

import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { MemberStatus } from "../../../broker/operations/member-operations.ts";
import { requireQueue } from "../../../catalog/lookups.ts";
import { NamePattern } from "../../../catalog/patterns/pattern.ts";
import type { QueueRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import type { QueueClient } from "../../../groups/client/queue-client.ts";
import { filterInSlices } from "../../../primitives/slices.ts";
import { behaviourOf } from "../../../queue/types.ts";
import type { NodeView } from "../../node-view.ts";
import { HttpError, parse } from "../errors.ts";
import { sendProgress } from "./progress.ts";

export interface MemberBody extends Pick<MemberStatus, "node" | "role"> {
  readonly term: number | null;
  readonly commit_index: number | null;
  readonly last_index: number | null;
}

export interface ChangedBody {
  /** How many queues have changed. */
  readonly queues: number;
}

const pattern = z.string().default("").transform(NamePattern.of);
const named = z.object({ node: z.string() });
const queuePath = z.object({ vhost: z.string(), queue: z.string() });
const selection = z.object({
  vhost: z.string().optional(),
  vhost_pattern: pattern,
  queue_pattern: pattern,
  /** `even` picks the queues that have an even number of members. */
  strategy: z.enum(["all", "even"]).default("all"),
});

const CHANGES = [
  { change: "grow", method: "POST", verb: "add" },
  { change: "shrink", method: "DELETE", verb: "delete" },
] as const;

export function addMemberRoutes(api: FastifyInstance, { broker }: NodeView): void {
  const { groups, members, nodes } = broker;
  const vhostNamed = (name: string): Vhost => {
    const vhost = broker.catalog.vhost(name);
    if (!vhost) throw new HttpError(404, `no vhost '${name}'`);
    return vhost;
  };
  const queueIn = ({ params }: FastifyRequest): QueueClient => {
    const { vhost, queue } = parse(queuePath, params);
    return groups.clientOf(requireQueue(vhostNamed(vhost), queue));
  };
  const selectedIn = ({ body }: FastifyRequest): Promise<QueueRecord[]> => {
    const { vhost, vhost_pattern, queue_pattern, strategy } = parse(selection, body);
    return filterInSlices(
      vhost === undefined ? broker.catalog.queues() : vhostNamed(vhost).queues.values(),
      (queue) =>
        behaviourOf(queue).isReplicated &&
        (strategy === "all" || queue.members.length % 2 === 0) &&
        vhost_pattern.test(queue.vhost) &&
        queue_pattern.test(queue.name),
    );
  };
  const memberIn = (fields: unknown): string => nodes.named(parse(named, fields).node).member;

  api.get("/queues/quorum/:vhost/:queue/status", async (request) =>
    (await members.members(queueIn(request))).map(memberBody),
  );
  for (const { change, method, verb } of CHANGES) {
    api.route({
      method,
      url: `/queues/quorum/:vhost/:queue/replicas/${verb}`,
      handler: async (request, reply) =>
        sendProgress(
          reply,
          await members.move([queueIn(request)], change, memberIn(request.body), request.requester.actor),
        ),
    });
    api.route({
      method,
      url: `/queues/quorum/replicas/on/:node/${change}`,
      async handler(request, reply) {
        const member = memberIn(request.params);
        const queues = await selectedIn(request);
        const count = queues.filter((queue) => queue.members.includes(member) !== (change === "grow")).length;
        const clients = queues.flatMap(({ id }) => groups.queues.clients.get(id) ?? []);
        return sendProgress(reply, await members.move(clients, change, member, request.requester.actor), {
          queues: count,
        } satisfies ChangedBody);
      },
    });
  }
  api.post(
    "/rebalance/queues",
    async ({ requester }): Promise<ChangedBody> => ({ queues: await members.rebalance(requester.actor) }),
  );
}

function memberBody({ node, role, term, commitIndex, lastIndex }: MemberStatus): MemberBody {
  return { node, role, term: term ?? null, commit_index: commitIndex ?? null, last_index: lastIndex ?? null };
}
