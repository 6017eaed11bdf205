// The checks that need a login. Each answers 200 with `ok`, or 503 with `failed` and a reason.

import { X509Certificate } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { Pattern } from "../../../catalog/patterns/pattern.ts";
import type { QueueRecord } from "../../../catalog/records.ts";
import type { Groups } from "../../../groups/groups.ts";
import { isMajority } from "../../../primitives/majority.ts";
import { filterInSlices, flatMapLazily } from "../../../primitives/slices.ts";
import type { NodeView } from "../../node-view.ts";
import { found, parse } from "../errors.ts";
import type { Reports } from "../reports/reports.ts";
import type { Visitor } from "../visitor.ts";

/** The check has passed unless it says `failed`. */
type Outcome = { readonly status?: "failed"; readonly reason?: string } & Record<string, unknown>;

const PASSED: Outcome = {};
const PROTOCOL_ALIASES: ReadonlyMap<string, string> = new Map(
  Object.entries({ amqp091: "amqp", "amqp0-9-1": "amqp", amqps: "amqp/ssl", prometheus: "http/prometheus" }),
);
/** A failure of very many queues must not make a reply that is as long. */
const MAX_NAMED_QUEUES = 1000;
const DAY_MS = 24 * 60 * 60 * 1000;
const DAYS_IN = { days: 1, weeks: 7, months: 365 / 12, years: 365 } as const;
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

const periodPath = z.object({
  within: z.coerce.number().int().min(0),
  unit: z.enum(Object.keys(DAYS_IN) as (keyof typeof DAYS_IN)[]),
});

export function addHealthRoutes(api: FastifyInstance, node: NodeView, reports: Reports): void {
  const { context } = node;
  const { groups } = node.broker;
  const check = (url: string, outcomeOf: (request: FastifyRequest) => Outcome | Promise<Outcome>): void => {
    api.get(url, { config: { tag: "management", isHealthCheck: true } }, async (request, reply) => {
      const outcome = await outcomeOf(request);
      return reply.code(outcome.status ? 503 : 200).send({ status: "ok", ...outcome });
    });
  };
  const alarmsOn = (nodes: readonly string[], where: string): Outcome => {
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
  // A node that serves at all has its catalog, and serves every vhost.
  for (const name of ["virtual-hosts", "metadata-store/initialized", "metadata-store/initialized/with-data"]) {
    check(`/health/checks/${name}`, () => PASSED);
  }
  check("/healthchecks/node", () => PASSED);
  check("/healthchecks/node/:node", ({ visitor }) => {
    const { member } = found(
      groups.admission.nodes.find(({ name }) => name === visitor.param("node")),
      visitor.subject,
    );
    return groups.peers.isLinked(member) ? PASSED : failure("The node is down");
  });
  check("/aliveness-test/:vhost", ({ visitor }) => visitor.vhost() && PASSED);
  check("/health/checks/node-is-quorum-critical", ({ visitor }) => quorumAtRisk(groups, visitor));
  for (const scope of ["all-vhosts", "all-vhosts/pattern/:pattern", "vhost/:vhost", "vhost/:vhost/pattern/:pattern"]) {
    check(`/health/checks/quorum-queues-without-elected-leaders/${scope}`, ({ visitor }) =>
      leaderless(groups, visitor),
    );
  }
  check("/health/checks/certificate-expiration/:within/:unit", ({ params }) => {
    const { within, unit } = parse(periodPath, params);
    return certificatesExpiring(node, context.clock.wallMs() + within * DAYS_IN[unit] * DAY_MS);
  });
  check("/health/checks/port-listener/:port", ({ visitor }) => {
    const ports = reports.nodes.listeners().map(({ port }) => port);
    const missing = visitor.param("port");
    const port = ports.find((other) => String(other) === missing);
    return port === undefined ? failure("No active listener", { missing, ports }) : { port };
  });
  check("/health/checks/protocol-listener/:protocols", ({ visitor }) => {
    const protocols = reports.nodes.listeners().map(({ protocol }) => protocol);
    const wanted = visitor.param("protocols").toLowerCase().split(",");
    const missing = wanted.filter((name) => !protocols.includes(PROTOCOL_ALIASES.get(name) ?? name));
    return missing.length > 0 ? failure("No active listener", { missing, protocols }) : { protocols };
  });
}

function failure(reason: string, details: object = {}): Outcome {
  return { status: "failed", reason, ...details };
}

/** What would be left without a majority if this node stopped. A group of one never had a spare. */
async function quorumAtRisk({ catalog, identity, peers, voters }: Groups, visitor: Visitor): Promise<Outcome> {
  if (voters.length === 1) return { reason: "single node cluster" };
  const needsUs = (members: readonly string[]): boolean => {
    const others = members.filter((member) => member !== identity.member && peers.isLinked(member));
    return members.length > 1 && members.includes(identity.member) && !isMajority(others.length, members.length);
  };
  const atRisk = await filterInSlices(catalog.queues(), ({ members }) => needsUs(members));
  if (atRisk.length === 0 && !needsUs(voters)) return PASSED;
  const visible = new Set(visitor.vhosts().map(({ name }) => name));
  return failure(
    `${needsUs(voters) ? "The cluster" : "Some quorum queues"} would lose the majority if this node stopped`,
    naming(await filterInSlices(atRisk, ({ vhost }) => visible.has(vhost))),
  );
}

async function leaderless({ queues: { clients } }: Groups, visitor: Visitor): Promise<Outcome> {
  const pattern = Pattern.of(visitor.param("pattern"));
  const without = await filterInSlices(
    flatMapLazily(visitor.vhosts(), ({ queues }) => queues.values()),
    ({ id, type, name }) => type === "quorum" && !clients.get(id)?.leader && pattern.test(name),
  );
  return without.length > 0 ? failure("Some quorum queues have no leader", naming(without)) : PASSED;
}

function naming(queues: readonly QueueRecord[]): object {
  return { queues: queues.slice(0, MAX_NAMED_QUEUES).map(({ name, vhost }) => ({ name, virtual_host: vhost })) };
}

/** Looks at what the node loaded at its start, which is what clients see, and not at the files as they are now. */
function certificatesExpiring({ tls, context }: NodeView, deadlineMs: number): Outcome {
  const pems = [tls?.context.cert, tls?.context.ca].join("\n").match(PEM_CERTIFICATE) ?? [];
  const expired = pems
    .map((pem) => new X509Certificate(pem))
    .filter(({ validTo }) => Date.parse(validTo) < deadlineMs)
    .map(({ subject, validTo }) => ({
      node: context.settings.node_name,
      protocol: "amqp/ssl",
      subject,
      certificate_expires_on: [new Date(validTo).toISOString()],
    }));
  return expired.length > 0 ? failure("Certificates expiring", { expired }) : PASSED;
}
