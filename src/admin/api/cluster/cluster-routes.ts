import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { NodeStatus } from "../../../broker/operations/node-operations.ts";
import type { NodeView } from "../../node-view.ts";
import { parse } from "../errors.ts";
import { sendProgress } from "./progress.ts";

export interface NodeBody extends Pick<NodeStatus, "name" | "id" | "state" | "alarms"> {
  readonly address: string | null;
  /** Unknown until the node has started with 0.2.0 or later. */
  readonly version: string | null;
  readonly feature_level: number;
  readonly queue_leaders: number;
  readonly queue_members: number;
}

export interface ClusterBody {
  /** The cluster's id, or null on a node that has not joined one. */
  readonly id: string | null;
  /** The node that answers. */
  readonly node: string;
  readonly has_majority: boolean;
  readonly feature_level: number;
  readonly nodes: readonly NodeBody[];
  readonly waiting: readonly string[];
}

const nodePath = z.object({ node: z.string() });
const removalQuery = z.object({ delete_queues: z.stringbool().default(false) });

export function addClusterRoutes(api: FastifyInstance, { broker: { nodes } }: NodeView): void {
  const nameIn = ({ params }: FastifyRequest): string => parse(nodePath, params).node;
  const deletesQueues = ({ query }: FastifyRequest): boolean => parse(removalQuery, query).delete_queues;

  api.get("/cluster", { config: { answersAlways: true } }, (): ClusterBody => {
    const status = nodes.status();
    return {
      id: status.id ?? null,
      node: status.self,
      has_majority: status.hasMajority,
      feature_level: status.featureLevel,
      nodes: status.nodes.map(nodeBody),
      waiting: status.waiting,
    };
  });
  api.put("/cluster/nodes/:node", async (request, reply) =>
    sendProgress(reply, await nodes.add(nameIn(request), request.requester.actor)),
  );
  api.delete("/cluster/nodes/:node", async (request, reply) =>
    sendProgress(reply, await nodes.forget(nameIn(request), deletesQueues(request), request.requester.actor)),
  );
  api.post("/cluster/nodes/:node/replace", async (request, reply) =>
    sendProgress(reply, await nodes.replace(nameIn(request), deletesQueues(request), request.requester.actor)),
  );
}

function nodeBody({ address, version, featureLevel, queueLeaders, queueMembers, ...rest }: NodeStatus): NodeBody {
  return {
    ...rest,
    address: address ?? null,
    version: version ?? null,
    feature_level: featureLevel,
    queue_leaders: queueLeaders,
    queue_members: queueMembers,
  };
}
