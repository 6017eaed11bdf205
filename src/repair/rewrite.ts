import { encodeCatalogImage } from "../groups/catalog-records.ts";
import { CATALOG_GROUP } from "../groups/catalog-replica.ts";
import { encodeCheckpoint } from "../groups/group-records.ts";
import { Identity } from "../groups/identity.ts";
import type { Body } from "../log/body.ts";
import { Log, type LogOptions } from "../log/log.ts";
import { readBodies } from "../log/reader.ts";
import { recover } from "../log/recovery.ts";
import { charterOf } from "../peers/founding.ts";
import type { Directory } from "../platform/disk.ts";
import type { Logger } from "../platform/logger.ts";
import type { Image } from "../queue/state.ts";
import type { Salvage } from "./salvage.ts";
import { snapshotForOne } from "./salvage-catalog.ts";

/** Copies are held in memory until they are synced. */
const COPY_STEP_BYTES = 4 * 1024 * 1024;
const ignore = (): void => {};
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

export interface RewriteOptions extends Omit<LogOptions, "failed" | "cacheBytes"> {
  /** Where the bodies are now. */
  readonly source: Directory;
  readonly nodeName: string;
}

/**
 * Writes a new log into an empty directory. It is that of a new member in a new cluster of one, so no former peer will
 * ever count on a vote or an entry that it has lost.
 */
export async function rewrite(salvage: Salvage, options: RewriteOptions): Promise<void> {
  const recovery = await recover(options.directory, SILENT);
  await new Promise<void>((resolve, failed) => {
    const log = new Log({ ...options, cacheBytes: COPY_STEP_BYTES, failed }, recovery);
    fill(log, salvage, options).then(resolve, failed);
  });
}

async function fill(log: Log, { definitions, queues }: Salvage, { source, nodeName }: RewriteOptions): Promise<void> {
  const identity = new Identity(log, undefined);
  const node = { member: identity.member, name: nodeName };
  const store = (group: number, image: Image): void => {
    const point = { index: 1, term: 1, membership: { voters: [node.member], learners: [] } };
    const hardState = { term: point.term, votedFor: undefined };
    log.appendSnapshot(group, encodeCheckpoint({ hardState, point, image, entries: [] }));
  };
  identity.charter = charterOf([node]);
  identity.checkpoint();
  const catalog = snapshotForOne(definitions.catalog, node);
  store(CATALOG_GROUP, { state: encodeCatalogImage({ progress: new Map(), catalog }), bodies: [] });
  for (const { record, image } of queues) {
    store(record.id, { state: image.state, bodies: await copy(image.bodies, source, log) });
  }
  await log.close();
}

async function copy(bodies: readonly Body[], source: Directory, log: Log): Promise<Body[]> {
  const copies: Body[] = [];
  for (let to = 0; to < bodies.length; ) {
    for (let bytes = 0; bytes < COPY_STEP_BYTES && to < bodies.length; to++) bytes += bodies[to]?.sizeBytes ?? 0;
    for (const bytes of await readBodies(source, bodies.slice(copies.length, to))) {
      const body = log.hold(bytes);
      log.appendCopy(body, bytes);
      copies.push(body);
    }
    await log.synced();
  }
  return copies;
}
