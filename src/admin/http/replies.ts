import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";

/** Resolves when the reply has been sent, or its client has gone. */
export function whenOver({ raw, request }: FastifyReply): Promise<void> {
  return new Promise((resolve) => {
    if (raw.closed || request.socket.destroyed) return resolve();
    // A reply that is queued behind another does not hear that the socket has closed.
    const ends = [raw, request.socket];
    const end = (): void => {
      for (const emitter of ends) emitter.off("close", end);
      resolve();
    };
    for (const emitter of ends) emitter.on("close", end);
  });
}

/** Makes each piece when the client has taken the one before. Resolves when it is over. */
export function sendPieces(reply: FastifyReply, type: string, pieces: AsyncIterable<string>): Promise<void> {
  // Once the status is sent, fastify drops the connection and tells nobody why.
  const stream = Readable.from(pieces, { objectMode: false }).on("error", (error) =>
    reply.server.faulted(error, reply.request.routeOptions.url),
  );
  reply.type(type).send(stream);
  return whenOver(reply);
}
