import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import { BackupEnded, type BackupReceiver } from "../../../backup/backups.ts";
import { BACKUP_MEDIA_TYPE } from "../../../backup/file/format.ts";
import { whenOver } from "../../http/replies.ts";
import type { NodeView } from "../../node-view.ts";
import { HttpError, parse } from "../errors.ts";

const queryShape = z.object({ allow_lag: z.enum(["true", "false"]).optional() });

export function addBackupRoute(api: FastifyInstance, { backups, broker }: NodeView): void {
  // A HEAD would read the whole log for nothing.
  api.get("/backup", { exposeHeadRoute: false }, async ({ requester: { actor: by }, query }, reply) => {
    const allowsLag = parse(queryShape, query, "the query").allow_lag === "true";
    let bytes = 0;
    const begin = (sizeBytes: number): void => {
      bytes = sizeBytes;
      broker.events.record("backup.started", { by, details: { bytes } });
      beginDownload(reply, bytes);
    };
    try {
      const { missing, lagging } = await backups.send({
        allowsLag,
        gone: whenOver(reply),
        begin,
        write: writerTo(reply),
      });
      reply.raw.end();
      const details = { bytes, missing_queues: missing.length, lagging_queues: lagging.length };
      broker.events.record("backup.finished", { by, details });
    } catch (error) {
      const isFault = !(error instanceof BackupEnded);
      broker.events.record("backup.failed", { by, details: { reason: (error as Error).message } });
      if (!reply.sent) throw isFault ? error : new HttpError(503, error.message);
      // The status has been sent, so only a reply that ends too early can tell of the failure.
      reply.request.socket.destroy();
      if (isFault) api.faulted(error, "/api/backup");
    }
  });
}

/** Takes the reply from fastify, whose streams would keep each piece and so need a new buffer for the next. */
function beginDownload(reply: FastifyReply, sizeBytes: number): void {
  reply.type(BACKUP_MEDIA_TYPE).header("content-length", sizeBytes).hijack();
  for (const [name, value] of Object.entries(reply.getHeaders())) reply.raw.setHeader(name, value ?? "");
}

function writerTo({ raw }: FastifyReply): BackupReceiver["write"] {
  // After an error the socket closes, which ends the backup.
  return (bytes) => new Promise((resolve) => raw.write(bytes, (error) => error || resolve()));
}
