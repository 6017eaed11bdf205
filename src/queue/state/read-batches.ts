import { chunksOf, isAbsent } from "../../log/body.ts";
import type { Batch, BatchRecord } from "./batch.ts";
import type { Level } from "./level.ts";
import { levelOf } from "./priorities.ts";
import type { NextIds, QueueState } from "./state.ts";

const CHUNK_BYTES = 512 * 1024;
/** A chunk of tiny batches takes its receiver longer than its size suggests. */
const CHUNK_BATCHES = 2048;

export interface ReadBatch {
  readonly batch: BatchRecord;
  readonly bytes: Buffer;
}

/**
 * Reads the batches of each level from its id in `from` up to that in `to`, a bounded chunk at a time and past the
 * cache. The queue may go on meanwhile: a batch that has left it by its turn is left out.
 */
export async function* readBatches(state: QueueState, from: NextIds, to: NextIds): AsyncGenerator<ReadBatch[]> {
  let [chunk, chunkBytes]: [ReadBatch[], number] = [[], 0];
  for (const endId of to) {
    const level = state.levelOf(endId);
    let id = from.find((nextId) => levelOf(nextId) === level.number) ?? 0;
    for (let found = await readNext(level, id, endId); found; found = await readNext(level, id, endId)) {
      id = found.nextId;
      for (const read of found.batches) {
        chunk.push(read);
        chunkBytes += read.bytes.length;
      }
      if (chunkBytes < CHUNK_BYTES && chunk.length < CHUNK_BATCHES) continue;
      yield chunk;
      [chunk, chunkBytes] = [[], 0];
    }
  }
  if (chunk.length > 0) yield chunk;
}

async function readNext(
  level: Level,
  id: number,
  endId: number,
): Promise<{ batches: ReadBatch[]; nextId: number } | undefined> {
  const page = level.pageFrom(id);
  if (!page || page.firstId >= endId || id >= endId) return undefined;
  const isWanted = ({ firstId, liveCount, body }: Batch): boolean =>
    id <= firstId && firstId < endId && liveCount > 0 && !isAbsent(body);
  return page.use(async (batches) => {
    const [first = []] = chunksOf(batches.filter(isWanted), CHUNK_BYTES);
    const nextId = first.at(-1)?.endId ?? page.endId;
    const found = await level.cache.log.read(first.map(({ body }) => body));
    return { batches: first.map((batch, i) => ({ batch, bytes: found[i] as Buffer })), nextId };
  });
}
