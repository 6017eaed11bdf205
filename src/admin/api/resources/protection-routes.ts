// Guards against a script or a slip that would delete a vhost, or change a user.
import type { FastifyInstance } from "fastify";
import type { Command } from "../../../catalog/commands.ts";
import type { UserRecord } from "../../../catalog/records.ts";
import type { NodeView } from "../../node-view.ts";
import { found, HttpError } from "../errors.ts";
import type { Requester } from "../requester.ts";
import { withTimeout } from "../timeouts.ts";

const PROTECTED_TAG = "protected";

export function addProtectionRoutes(api: FastifyInstance, node: NodeView): void {
  const { broker } = node;
  const add = (method: "POST" | "DELETE", url: string, commandOf: (requester: Requester) => Command): void => {
    api.route({
      method,
      url,
      async handler({ requester }, reply) {
        const command = commandOf(requester);
        await withTimeout(node, () => broker.changes.apply(command, requester.actor));
        return reply.code(204).send();
      },
    });
  };
  for (const method of ["POST", "DELETE"] as const) {
    add(method, "/vhosts/:vhost/deletion/protection", (requester) => ({
      kind: "update-vhost",
      name: requester.vhost().name,
      isProtected: method === "POST",
    }));
  }
  // RabbitMQ leaves this to rabbitmqctl, which does not use HTTP.
  add("DELETE", "/users/:user/protection", (requester) => {
    const { name, tags } = found(broker.catalog.user(requester.param("user")), requester.subject);
    return { kind: "update-user", name, tags: tags.filter((tag) => tag !== PROTECTED_TAG), mayCreate: false };
  });
}

export function refuseIfProtected(user: UserRecord | undefined): void {
  if (!user?.tags.includes(PROTECTED_TAG)) return;
  throw new HttpError(400, `user '${user.name}' is protected from changes, until: weir user unprotect`);
}
