// What is done with users besides listing, putting and deleting one.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { userJson } from "../../../broker/definitions/export.ts";
import { hashPassword, SALT_BYTES } from "../../../catalog/passwords.ts";
import { filterInSlices, flatMapLazily, forEachInSlices } from "../../../primitives/slices.ts";
import type { NodeView } from "../../node-view.ts";
import { parse } from "../errors.ts";
import { sendList } from "../listing.ts";
import { withTimeout } from "../timeouts.ts";
import { refuseIfProtected } from "./protection-routes.ts";

const namesShape = z.object({ users: z.array(z.string()) });

export function addUserRoutes(api: FastifyInstance, node: NodeView): void {
  const { broker } = node;

  api.get("/users/without-permissions", async (_, reply) => {
    const permitted = new Set<string>();
    const grants = flatMapLazily(broker.catalog.vhosts(), ({ permissions }) => permissions.values());
    await forEachInSlices(grants, ({ user }) => permitted.add(user));
    return sendList(
      reply,
      await filterInSlices(broker.catalog.users(), ({ name }) => !permitted.has(name)),
      () => userJson,
    );
  });
  api.post("/users/bulk-delete", async ({ requester, body }, reply) => {
    const names = parse(namesShape, body).users.filter((name) => broker.catalog.user(name));
    for (const name of names) refuseIfProtected(broker.catalog.user(name));
    await withTimeout(node, async () => {
      for (const name of names) await broker.changes.apply({ kind: "delete-user", name }, requester.actor);
    });
    return reply.code(204).send();
  });
  api.get("/auth/hash_password/:password", ({ requester }) => ({
    ok: hashPassword(requester.param("password"), broker.random.bytes(SALT_BYTES)),
  }));
}
