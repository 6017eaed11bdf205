import type { FastifyReply } from "fastify";

/** A change that is decided but outlasts the wait for it is answered with 202, and the cluster goes on with it. */
export function sendProgress(reply: FastifyReply, isComplete: boolean, body?: object): FastifyReply {
  const doneStatus = body ? 200 : 204;
  return reply.code(isComplete ? doneStatus : 202).send(body);
}
