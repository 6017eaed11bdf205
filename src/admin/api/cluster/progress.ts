import type { FastifyReply } from "fastify";

/** Replies 202 for a change that is decided but not yet complete. The cluster then finishes it by itself. */
export function sendProgress(reply: FastifyReply, isComplete: boolean, body?: object): FastifyReply {
  const doneStatus = body ? 200 : 204;
  return reply.code(isComplete ? doneStatus : 202).send(body);
}
