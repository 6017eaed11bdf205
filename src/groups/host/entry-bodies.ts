// How the bodies of entries travel to a follower. One whose messages have all been removed travels as an empty blob.
import { type Body, isAbsent } from "../../log/body.ts";
import type { Log } from "../../log/log.ts";
import { idsOfEnqueue } from "../../queue/state/commands.ts";
import type { Group } from "./group.ts";
import { bodyOf, type GroupEntry } from "./group-records.ts";

const OMITTED: Buffer = Buffer.alloc(0);

/** Undefined if any has to be read from the disk. The result must be used at once. */
export function cachedBlobs(group: Group, entries: readonly GroupEntry[]): Buffer[] | undefined {
  const blobs = entries.map((entry) => bodyOf(entry)?.bytes ?? (neededBody(group, entry) ? undefined : OMITTED));
  return blobs.includes(undefined) ? undefined : (blobs as Buffer[]);
}

/** The result counts only if the group still leads in the same term. */
export async function readBlobs(log: Log, group: Group, entries: readonly GroupEntry[]): Promise<Buffer[]> {
  const bodies = entries.map((entry) => neededBody(group, entry));
  const inPlace = bodies.map((body) => (body && log.canRead(body) ? body : undefined));
  const found = (await log.read(inPlace.filter((body) => body !== undefined))).reverse();
  const blobs: Buffer[] = [];
  for (const [i, entry] of entries.entries()) {
    if (inPlace[i]) blobs.push(found.pop() as Buffer);
    else blobs.push(bodies[i] ? await readMoved(log, group, entry) : OMITTED);
  }
  return blobs;
}

function neededBody({ appliedIndex, messages }: Group, entry: GroupEntry): Body | undefined {
  if (entry.kind !== "command" || !entry.command.body || isAbsent(entry.command.body)) return undefined;
  if (entry.index > appliedIndex) return entry.command.body;
  const [from, to] = idsOfEnqueue(entry.command.head);
  return messages?.levelOf(from).ids.countIn(from, to) ? entry.command.body : undefined;
}

/** Compaction has moved it since the entry was applied, and only the queue's state knows where to. */
async function readMoved(log: Log, { messages }: Group, entry: GroupEntry): Promise<Buffer> {
  if (entry.kind !== "command") return OMITTED;
  const [firstId] = idsOfEnqueue(entry.command.head);
  const page = messages?.levelOf(firstId).pageFrom(firstId);
  const found = await page?.use(() => {
    const body = page.find(firstId)?.body;
    return body && !isAbsent(body) ? log.read([body]) : undefined;
  });
  return found?.[0] ?? OMITTED;
}
