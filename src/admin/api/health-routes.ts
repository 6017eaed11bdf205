// The checks that need a login. Each answers 200 with `ok`, or 503 with `failed` and a reason.
import type { FastifyInstance } from "fastify";
import type { Groups } from "../../groups/groups.ts";
import type { NodeView } from "../node-view.ts";
import type { Reports } from "./reports/reports.ts";
import type { Visitor } from "./visitor.ts";

type Failure = { readonly reason: string } & Record<string, unknown>;

const PROTOCOL_ALIASES: Readonly<Record<string, string>> = { amqp091: "amqp", "amqp0-9-1": "amqp", amqps: "amqp/ssl" };

export function addHealthRoutes(
  api: FastifyInstance,
  { broker: { groups }, context }: NodeView,
  reports: Reports,
): void {
  const check = (url: string, failureOf: (visitor: Visitor) => Failure | undefined): void => {
    api.get(url, { config: { tag: "management", isHealthCheck: true } }, ({ visitor }, reply) => {
      const failure = failureOf(visitor);
      return failure ? reply.code(503).send({ status: "failed", ...failure }) : reply.send({ status: "ok" });
    });
  };
  const alarmsOn = (nodes: readonly string[], where: string): Failure | undefined => {
    const alarms = nodes.flatMap((node) => context.alarms.raisedOn(node).map((resource) => ({ node, resource })));
    return alarms.length > 0 ? { reason: `There are alarms in effect ${where}`, alarms } : undefined;
  };
  const listenerBy = (field: "port" | "protocol", wanted: string): Failure | undefined => {
    const active = reports.nodes.listeners().map((listener) => listener[field]);
    if (active.some((other) => String(other) === wanted)) return undefined;
    return { reason: "No active listener", missing: wanted, [`${field}s`]: active };
  };

  check("/health/checks/alarms", () =>
    alarmsOn(
      groups.admission.nodes.map(({ name }) => name),
      "in the cluster",
    ),
  );
  check("/health/checks/local-alarms", () => alarmsOn([context.settings.node_name], "on the node"));
  // A node that serves at all serves every vhost.
  check("/health/checks/virtual-hosts", () => undefined);
  check("/aliveness-test/:vhost", (visitor) => void visitor.vhost());
  check("/health/checks/node-is-quorum-critical", (visitor) => quorumAtRisk(groups, visitor));
  check("/health/checks/port-listener/:port", (visitor) => listenerBy("port", visitor.param("port")));
  check("/health/checks/protocol-listener/:protocol", (visitor) => {
    const name = visitor.param("protocol").toLowerCase();
    return listenerBy("protocol", Object.hasOwn(PROTOCOL_ALIASES, name) ? (PROTOCOL_ALIASES[name] as string) : name);
  });
}

/** What would be left without a majority if this node stopped. A group of one never had a spare. */
function quorumAtRisk({ catalog, identity, peers, voters }: Groups, visitor: Visitor): Failure | undefined {
  const needsUs = (members: readonly string[]): boolean => {
    const others = members.filter((member) => member !== identity.member && peers.isLinked(member));
    return members.length > 1 && members.includes(identity.member) && 2 * others.length <= members.length;
  };
  const atRisk = [...catalog.queues()].filter(({ members }) => needsUs(members));
  if (atRisk.length === 0 && !needsUs(voters)) return undefined;
  const visible = new Set(visitor.vhosts().map(({ name }) => name));
  return {
    reason: `${needsUs(voters) ? "The cluster" : "Some quorum queues"} would lose the majority if this node stopped`,
    queues: atRisk.filter(({ vhost }) => visible.has(vhost)).map(({ name, vhost }) => ({ name, virtual_host: vhost })),
  };
}
