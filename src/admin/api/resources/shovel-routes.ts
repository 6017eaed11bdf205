// The status of shovels. They are put and read as parameters, in `policy-resources.ts`.
import type { FastifyInstance } from "fastify";
import { SHOVEL_COMPONENT } from "../../../broker/definitions/declarations.ts";
import { ADDRESS_KEYS, readParameters, withoutPasswords } from "../../../broker/shovels/parameters.ts";
import type { ShovelProgress } from "../../../broker/shovels/shovel.ts";
import type { ShovelRecord } from "../../../catalog/records.ts";
import type { NodeView } from "../../node-view.ts";
import { found } from "../errors.ts";
import { type RowMaker, sendList, sendRow } from "../listing.ts";
import { openTo, type Requester } from "../requester.ts";
import { withTimeout } from "../timeouts.ts";

const ONE = "/shovels/vhost/:vhost/:shovel";

export function addShovelRoutes(api: FastifyInstance, node: NodeView): void {
  const { broker, shovels } = node;
  const named = (requester: Requester): ShovelRecord =>
    found(requester.vhost().shovels.get(requester.param("shovel")), requester.subject);
  const describe = async (records: readonly ShovelRecord[]): Promise<RowMaker<ShovelRecord>> => {
    const progressOf = await shovels.progressOf(records);
    return (record) => statusJson(record, broker.catalog.nodes.get(record.member ?? "")?.name, progressOf(record));
  };

  for (const url of ["/shovels", "/shovels/:vhost"]) {
    api.get(url, openTo("monitoring"), ({ requester }, reply) =>
      sendList(
        reply,
        requester.vhosts().flatMap((vhost) => [...vhost.shovels.values()]),
        describe,
      ),
    );
  }
  api.get(ONE, openTo("monitoring"), async ({ requester }, reply) => {
    const record = named(requester);
    // RabbitMQ returns the parameter here, so the status comes with its fields too.
    const parameter = { component: SHOVEL_COMPONENT, value: withoutPasswords(record.value) };
    return sendRow(reply, { ...(await describe([record]))(record), ...parameter });
  });
  for (const [url, kind] of [
    [ONE, "delete-shovel"],
    [`${ONE}/restart`, "start-shovel"],
  ] as const) {
    api.delete(url, async ({ requester }, reply) => {
      const { vhost, name } = named(requester);
      await withTimeout(node, () => broker.changes.apply({ kind, vhost, name }, requester.actor));
      return reply.code(204).send();
    });
  }
}

function statusJson({ vhost, name, value }: ShovelRecord, node: string | undefined, progress: ShovelProgress): object {
  const parameters = readParameters(value);
  return {
    vhost,
    name,
    type: "dynamic",
    node: node ?? null,
    state: progress.state,
    reason: progress.reason,
    timestamp: new Date(progress.sinceMs).toISOString().slice(0, 19).replace("T", " "),
    blocked_status: progress.state === "flow" ? "flow" : "running",
    forwarded: progress.forwarded,
    pending: progress.pending,
    remaining: progress.remaining ?? "unlimited",
    src_protocol: "amqp091",
    dest_protocol: "amqp091",
    src_uri: progress.sourceUri ?? parameters["src-uri"][0]?.shown,
    dest_uri: progress.destinationUri ?? parameters["dest-uri"][0]?.shown,
    ...Object.fromEntries(ADDRESS_KEYS.map((key) => [key.replaceAll("-", "_"), parameters[key]])),
  };
}
