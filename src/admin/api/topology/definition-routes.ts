import multipart from "@fastify/multipart";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { DIALECT } from "../../../amqp/dialect.ts";
import { AmqpError } from "../../../amqp/errors.ts";
import { stringifyExactly } from "../../../amqp/exact-json.ts";
import { type Export, exportCluster, exportVhost, vhostJson } from "../../../broker/definitions/export.ts";
import { checkImport, ImportInterrupted, ImportRefusal } from "../../../broker/definitions/import.ts";
import { readLargeJson } from "../../../broker/definitions/large-json.ts";
import { runImport } from "../../../broker/definitions/recorded-import.ts";
import { DEFINITIONS_MAX_BYTES, readDefinitions } from "../../../broker/definitions/sections.ts";
import { slicesOf } from "../../../primitives/slices.ts";
import { sendPieces } from "../../http/replies.ts";
import type { NodeView } from "../../node-view.ts";
import { type ErrorBody, HttpError } from "../errors.ts";
import type { LargeBodies } from "../large-bodies.ts";
import { withTimeout } from "../timeouts.ts";

/** RabbitMQ's console sends the file and two fields. */
const FORM_MAX_PARTS = 8;

export interface RefusedImportBody extends ErrorBody {
  readonly refusals: readonly string[];
  readonly refusal_count: number;
}

export function addDefinitionRoutes(parent: FastifyInstance, node: NodeView, largeBodies: LargeBodies): void {
  const { broker, context } = node;
  const versions = {
    rabbit_version: DIALECT.version,
    rabbitmq_version: DIALECT.version,
    product_name: DIALECT.product,
    product_version: DIALECT.version,
    weir_version: context.version,
  };

  async function importDefinitions(request: FastifyRequest, isDryRun: boolean): Promise<void> {
    const { requester } = request;
    const options = { user: requester.grantee, into: requester.has("vhost") ? requester.vhost().name : undefined };
    const definitions = readDefinitions(await readLargeJson(await bytesOf(request), "the body"));
    const commands = await checkImport(broker, definitions, options);
    if (isDryRun) return;
    const run = { definitions, commands, by: requester.actor, vhost: options.into };
    await runImport(broker, run, (apply) => withTimeout(node, apply));
  }

  const importing = (isDryRun: boolean): ReturnType<LargeBodies["route"]> =>
    largeBodies.route(DEFINITIONS_MAX_BYTES, (request, reply) =>
      importDefinitions(request, isDryRun).then(
        () => reply.code(204).send(),
        (error: unknown) => sendFailure(reply, error),
      ),
    );

  parent.register(async (api) => {
    api.removeAllContentTypeParsers();
    api.addContentTypeParser("*", { parseAs: "buffer" }, async (_: unknown, body: Buffer) => body);
    const limits = { fileSize: DEFINITIONS_MAX_BYTES, parts: FORM_MAX_PARTS };
    await api.register(multipart, { limits, isPartAFile: () => true });
    for (const url of ["/definitions", "/definitions/:vhost", "/all-configuration"]) {
      api.get(url, ({ requester }, reply) => {
        const vhost = requester.has("vhost") ? requester.vhost() : undefined;
        const head = {
          ...versions,
          rabbitmq_definition_format: vhost ? "single_virtual_host" : "cluster",
          metadata: vhost && vhostJson(vhost.record, context.settings.default_queue_type).metadata,
        };
        return sendPieces(reply, "application/json", jsonOf(head, vhost ? exportVhost(vhost) : exportCluster(broker)));
      });
      api.post(url, importing(false));
      // A dry run has a path of its own. RabbitMQ would ignore a query parameter for it, and really import.
      api.post(`/dry-run${url}`, importing(true));
    }
  });
}

/** The body, or the part named `file` of a form. */
async function bytesOf(request: FastifyRequest): Promise<Buffer> {
  if (!request.isMultipart()) return (request.body as Buffer | undefined) ?? Buffer.alloc(0);
  // Fastify checks this only of a body that it reads itself.
  if (Number(request.headers["content-length"]) > DEFINITIONS_MAX_BYTES) {
    throw new HttpError(413, "Request body is too large");
  }
  try {
    for await (const part of request.files()) {
      if (part.fieldname === "file") return await part.toBuffer();
      part.file.resume();
    }
  } catch (error) {
    const { statusCode, message } = error as Error & { statusCode?: number };
    throw new HttpError(statusCode === 413 ? 413 : 400, `the form cannot be read: ${message}`);
  }
  throw new HttpError(400, "the form has no part named 'file'");
}

function sendFailure(reply: FastifyReply, error: unknown): FastifyReply {
  if (error instanceof ImportRefusal) {
    const { explanation: reason, listed: refusals, count } = error;
    return reply
      .code(400)
      .send({ error: "bad_request", reason, refusals, refusal_count: count } satisfies RefusedImportBody);
  }
  if (error instanceof ImportInterrupted) {
    throw new HttpError(error.cause instanceof HttpError ? error.cause.status : 400, error.message);
  }
  // Even an object that is not found gives 400 here: the body named it, and 404 would blame the path.
  throw error instanceof AmqpError ? new HttpError(400, error.explanation) : error;
}

async function* jsonOf(head: object, sections: Export): AsyncGenerator<string> {
  yield JSON.stringify(head).slice(0, -1);
  for (const [name, rows] of Object.entries(sections)) {
    yield `,"${name}":[`;
    let comma = "";
    for await (const slice of slicesOf(rows)) {
      yield comma + stringifyExactly(slice).slice(1, -1);
      comma = ",";
    }
    yield "]";
  }
  yield "}";
}
