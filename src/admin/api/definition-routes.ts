import type { FastifyInstance } from "fastify";
import { AmqpError } from "../../amqp/errors.ts";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { exportCluster, exportVhost } from "../../broker/definitions/export.ts";
import { DEFINITIONS_MAX_BYTES, declarationsOf, readDefinitions } from "../../broker/definitions/import.ts";
import { DIALECT } from "../../connection/handshake.ts";
import type { NodeView } from "../node-view.ts";
import { HttpError } from "./errors.ts";
import type { LargeBodies } from "./large-bodies.ts";
import { patiently } from "./patience.ts";

export function addDefinitionRoutes(api: FastifyInstance, node: NodeView, largeBodies: LargeBodies): void {
  const { broker, context } = node;
  const versions = {
    rabbit_version: DIALECT.version,
    rabbitmq_version: DIALECT.version,
    weir_version: context.version,
  };

  for (const url of ["/definitions", "/definitions/:vhost"]) {
    api.get(url, ({ visitor }, reply) => {
      const definitions = visitor.has("vhost") ? exportVhost(visitor.vhost()) : exportCluster(broker);
      return reply.type("application/json").send(stringifyExactly({ ...versions, ...definitions }));
    });
    const importing = largeBodies.route(DEFINITIONS_MAX_BYTES, async ({ visitor, body }, reply) => {
      const into = visitor.has("vhost") ? visitor.vhost().name : undefined;
      const commands = declarationsOf(broker, readDefinitions(body), into);
      await patiently(node, () => broker.groups.change({ kind: "batch", commands })).catch((error: unknown) => {
        // What is not found is named by the body, and not by the path.
        throw error instanceof AmqpError ? new HttpError(400, error.explanation) : error;
      });
      context.logger.info({ user: visitor.user.name, vhost: into }, "definitions imported");
      return reply.code(204).send();
    });
    api.post(url, importing);
  }
}
