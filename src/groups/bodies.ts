// How bodies travel between nodes. One that its queue has let go of travels as an empty blob.
import { type Body, isAbsent } from "../log/body.ts";
import type { Log } from "../log/log.ts";

const OMITTED: Buffer = Buffer.alloc(0);

/** Undefined if any has to be read from the disk. The result must be used at once. */
export function cachedBlobs(bodies: readonly (Body | undefined)[]): Buffer[] | undefined {
  const blobs = bodies.map((body) => (isPresent(body) ? body.bytes : OMITTED));
  return blobs.includes(undefined) ? undefined : (blobs as Buffer[]);
}

export async function readBlobs(log: Log, bodies: readonly (Body | undefined)[]): Promise<Buffer[]> {
  const present = bodies.map(isPresent);
  const found = (await log.read(bodies.filter(isPresent))).reverse();
  return present.map((isThere) => (isThere ? (found.pop() as Buffer) : OMITTED));
}

function isPresent(body: Body | undefined): body is Body {
  return body !== undefined && !isAbsent(body);
}
