import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Command } from "../../../catalog/commands.ts";
import type { NodeView } from "../../node-view.ts";
import { found } from "../errors.ts";
import { type Describer, sendList, sendRow } from "../listing.ts";
import { openTo, type Requester, type Tag } from "../requester.ts";
import { withTimeout } from "../timeouts.ts";

/** A kind of object in the catalog, which is listed, read, put and deleted. */
export interface CatalogResource {
  /** The route of a single object. */
  readonly url: string;
  /** What a 404 calls the object, if the path's last parameter is not its name. */
  readonly noun?: string;
  readonly readers?: Tag;
  readonly writers?: Tag;
  readonly listUrls: readonly string[];
  list(requester: Requester): Iterable<object>;
  /** Adds figures to the rows of `list` and `find`. It is given the request only for a single object. */
  describe?(rows: readonly object[], request?: FastifyRequest): ReturnType<Describer<object>>;
  find(requester: Requester): object | undefined;
  put(requester: Requester, body: unknown): readonly Command[];
  remove(requester: Requester): Command;
}

export function addResource(api: FastifyInstance, node: NodeView, resource: CatalogResource): void {
  const { url, readers = "administrator", writers = "administrator" } = resource;
  const existing = (requester: Requester): object =>
    found(resource.find(requester), (resource.noun ? `${resource.noun} for ` : "") + requester.subject);
  const change = ({ actor }: Requester, commands: readonly Command[]): Promise<void> =>
    withTimeout(node, async () => {
      for (const command of commands) await node.broker.changes.apply(command, actor);
    });

  for (const listUrl of resource.listUrls) {
    api.get(listUrl, openTo(readers), ({ requester }, reply) =>
      sendList(reply, resource.list(requester), resource.describe),
    );
  }
  api.get(url, openTo(readers), async ({ requester }, reply) => {
    const row = existing(requester);
    return sendRow(reply, (await resource.describe?.([row], reply.request))?.(row) ?? row);
  });
  api.put(url, openTo(writers), async ({ requester, body }, reply) => {
    const commands = resource.put(requester, body);
    const isNew = resource.find(requester) === undefined;
    await change(requester, commands);
    return reply.code(isNew ? 201 : 204).send();
  });
  api.delete(url, openTo(writers), async ({ requester }, reply) => {
    existing(requester);
    await change(requester, [resource.remove(requester)]);
    return reply.code(204).send();
  });
}
