// The checks that need a login. Each replies 200 with `ok`, or 503 with `failed` and a reason.

import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { NamePattern } from "../../../catalog/patterns/pattern.ts";
import type { QueueRecord } from "../../../catalog/records.ts";
import type { Groups } from "../../../groups/groups.ts";
import { isMajority } from "../../../primitives/majority.ts";
import { filterInSlices, flatMapLazily } from "../../../primitives/slices.ts";
import { behaviourOf } from "../../../queue/types.ts";
import { type ExpiryPeriod, expiringWithin, PERIOD_UNITS } from "../../certificate-expiry.ts";
import { loadedCertificates } from "../../certificates.ts";
import { protocolNamed } from "../../listeners.ts";
import type { NodeView } from "../../node-view.ts";
import { found, parse } from "../errors.ts";
import type { Reports } from "../reports/reports.ts";
import type { Requester } from "../requester.ts";

/** The check has passed unless it says `failed`. */
type CheckResult = { readonly status?: "failed"; readonly reason?: string } & Record<string, unknown>;

const PASSED: CheckResult = {};
/** A failure of very many queues must not make a reply that is as long. */
const MAX_NAMED_QUEUES = 1000;

const periodPath = z.object({
  within: z.coerce.number().int().min(0),
  unit: z.enum(PERIOD_UNITS),
});

export function addHealthRoutes(api: FastifyInstance, node: NodeView, reports: Reports): void {
  const { context } = node;
  const { groups } = node.broker;
  const check = (url: string, resultOf: (request: FastifyRequest) => CheckResult | Promise<CheckResult>): void => {
    api.get(url, { config: { tag: "management", isHealthCheck: true } }, async (request, reply) => {
      const result = await resultOf(request);
      return reply.code(result.status ? 503 : 200).send({ status: "ok", ...result });
    });
  };
  const alarmsOn = (nodes: readonly string[], where: string): CheckResult => {
    const alarms = nodes.flatMap((name) => context.alarms.raisedOn(name).map((resource) => ({ node: name, resource })));
    return alarms.length > 0 ? failure(`There are alarms in effect ${where}`, { alarms }) : PASSED;
  };

  check("/health/checks/alarms", () =>
    alarmsOn(
      groups.admission.nodes.map(({ name }) => name),
      "in the cluster",
    ),
  );
  check("/health/checks/local-alarms", () => alarmsOn([context.settings.node_name], "on the node"));
  // A node that is in service has its catalog and serves every vhost, so these pass whenever they are reached.
  for (const name of ["virtual-hosts", "metadata-store/initialized", "metadata-store/initialized/with-data"]) {
    check(`/health/checks/${name}`, () => PASSED);
  }
  check("/healthchecks/node", () => PASSED);
  check("/healthchecks/node/:node", ({ requester }) => {
    const { member } = found(
      groups.admission.nodes.find(({ name }) => name === requester.param("node")),
      requester.subject,
    );
    return groups.peers.isLinked(member) ? PASSED : failure("The node is down");
  });
  check("/aliveness-test/:vhost", ({ requester }) => requester.vhost() && PASSED);
  check("/health/checks/node-is-quorum-critical", ({ requester }) => quorumAtRisk(groups, requester));
  for (const scope of ["all-vhosts", "all-vhosts/pattern/:pattern", "vhost/:vhost", "vhost/:vhost/pattern/:pattern"]) {
    check(`/health/checks/quorum-queues-without-elected-leaders/${scope}`, ({ requester }) =>
      leaderless(groups, requester),
    );
  }
  check("/health/checks/certificate-expiration/:within/:unit", ({ params }) =>
    certificatesExpiring(node, parse(periodPath, params)),
  );
  check("/health/checks/port-listener/:port", ({ requester }) => {
    const ports = reports.nodes.listeners().map(({ port }) => port);
    const missing = requester.param("port");
    const port = ports.find((other) => String(other) === missing);
    return port === undefined ? failure("No active listener", { missing, ports }) : { port };
  });
  check("/health/checks/protocol-listener/:protocols", ({ requester }) => {
    const protocols = reports.nodes.listeners().map(({ protocol }) => protocol);
    const wanted = requester.param("protocols").toLowerCase().split(",");
    const missing = wanted.filter((name) => !protocols.includes(protocolNamed(name)));
    return missing.length > 0 ? failure("No active listener", { missing, protocols }) : { protocols };
  });
}

function failure(reason: string, details: object = {}): CheckResult {
  return { status: "failed", reason, ...details };
}

/**
 * Fails if the cluster or a queue would lose its majority when this node stopped. A queue with one member does not count,
 * since no order of restarts would keep it available.
 */
async function quorumAtRisk({ catalog, identity, peers, voters }: Groups, requester: Requester): Promise<CheckResult> {
  if (voters.length === 1) return { reason: "single node cluster" };
  const needsUs = (members: readonly string[]): boolean => {
    const others = members.filter((member) => member !== identity.member && peers.isLinked(member));
    return members.length > 1 && members.includes(identity.member) && !isMajority(others.length, members.length);
  };
  const atRisk = await filterInSlices(catalog.queues(), ({ members }) => needsUs(members));
  if (atRisk.length === 0 && !needsUs(voters)) return PASSED;
  const visible = new Set(requester.vhosts().map(({ name }) => name));
  return failure(
    `${needsUs(voters) ? "The cluster" : "Some quorum queues"} would lose the majority if this node stopped`,
    naming(await filterInSlices(atRisk, ({ vhost }) => visible.has(vhost))),
  );
}

async function leaderless({ queues: { clients } }: Groups, requester: Requester): Promise<CheckResult> {
  const pattern = NamePattern.of(requester.param("pattern"));
  const without = await filterInSlices(
    flatMapLazily(requester.vhosts(), ({ queues }) => queues.values()),
    (queue) => behaviourOf(queue).isReplicated && !clients.get(queue.id)?.leader && pattern.test(queue.name),
  );
  return without.length > 0 ? failure("Some quorum queues have no leader", naming(without)) : PASSED;
}

function naming(queues: readonly QueueRecord[]): object {
  return { queues: queues.slice(0, MAX_NAMED_QUEUES).map(({ name, vhost }) => ({ name, virtual_host: vhost })) };
}

function certificatesExpiring(node: NodeView, period: ExpiryPeriod): CheckResult {
  const expiring = expiringWithin(loadedCertificates(node), period, node.context.clock.wallMs());
  const expired = expiring.map((row) => ({ ...row, certificate_expires_on: [row.expires_at] }));
  return expired.length > 0 ? failure("Certificates expiring", { expired }) : PASSED;
}
