import type { FastifyInstance } from "fastify";
import type { Command } from "../../../catalog/commands.ts";
import type { NodeView } from "../../node-view.ts";
import { found } from "../errors.ts";
import { type Describer, sendList, sendRow } from "../listing.ts";
import { patiently } from "../patience.ts";
import { openTo, type Tag, type Visitor } from "../visitor.ts";

/** A kind of object in the catalog, which is listed, read, put and deleted. */
export interface Resource {
  /** The path of one. */
  readonly url: string;
  /** What it is, if the path does not end in its own name. */
  readonly noun?: string;
  readonly readers?: Tag;
  readonly writers?: Tag;
  readonly listUrls: readonly string[];
  list(visitor: Visitor): Iterable<object>;
  /** Adds figures to the rows of `list` and `find`. */
  describe?(rows: readonly object[]): ReturnType<Describer<object>>;
  find(visitor: Visitor): object | undefined;
  put(visitor: Visitor, body: unknown): readonly Command[];
  remove(visitor: Visitor): Command;
}

export function addResource(api: FastifyInstance, node: NodeView, resource: Resource): void {
  const { url, readers = "administrator", writers = "administrator" } = resource;
  const existing = (visitor: Visitor): object =>
    found(resource.find(visitor), (resource.noun ? `${resource.noun} for ` : "") + visitor.subject);
  const change = (commands: readonly Command[]): Promise<void> =>
    patiently(node, async () => {
      for (const command of commands) await node.broker.groups.change(command);
    });

  for (const listUrl of resource.listUrls) {
    api.get(listUrl, openTo(readers), ({ visitor }, reply) =>
      sendList(reply, resource.list(visitor), resource.describe),
    );
  }
  api.get(url, openTo(readers), async ({ visitor }, reply) => {
    const row = existing(visitor);
    return sendRow(reply, (await resource.describe?.([row]))?.(row) ?? row);
  });
  api.put(url, openTo(writers), async ({ visitor, body }, reply) => {
    const commands = resource.put(visitor, body);
    const isNew = resource.find(visitor) === undefined;
    await change(commands);
    return reply.code(isNew ? 201 : 204).send();
  });
  api.delete(url, openTo(writers), async ({ visitor }, reply) => {
    existing(visitor);
    await change([resource.remove(visitor)]);
    return reply.code(204).send();
  });
}
