// The data directory that a restore fills.
import { existsSync } from "node:fs";
import { readdir, rmdir } from "node:fs/promises";
import { segmentNumberOf } from "../../log/segment.ts";
import type { Directory, Disk } from "../../platform/disk.ts";
import { cannot, OperatorError } from "../../platform/operator-error.ts";
import { giveToOwner } from "../../repair/ownership.ts";
import { UNFINISHED_RESTORE } from "../../repair/unfinished-restore.ts";

const LOCK = "lock";
/** The root of a new volume has `lost+found`. */
const NO_DATA = [LOCK, "lost+found"];

/** Throws unless the directory is absent, is empty, or has only what an interrupted restore has left. */
export async function requireEmpty(path: string): Promise<void> {
  const names = existsSync(path) ? await readdir(path).catch(cannot(`use the data directory ${path}`)) : [];
  const leftovers = new Set(names.includes(UNFINISHED_RESTORE) ? [UNFINISHED_RESTORE, ...logFilesOf(names)] : []);
  const other = names.find((name) => !NO_DATA.includes(name) && !leftovers.has(name));
  if (other !== undefined) {
    throw new OperatorError(
      `${path} is not empty (it has ${other}), and a restore overwrites nothing: name a new directory`,
    );
  }
}

/** Locks the directory for `fill`. If that fails, what it wrote is removed, and so is a directory that was made for it. */
export async function fillDirectory<T>(
  disk: Disk,
  path: string,
  fill: (directory: Directory) => Promise<T>,
): Promise<T> {
  const isNew = !existsSync(path);
  const directory = await disk.lock(path);
  let isAbandoned = false;
  try {
    // A node may have come and gone since the first look.
    await requireEmpty(path);
    const wasUnfinished = (await directory.list()).includes(UNFINISHED_RESTORE);
    await removeLog(directory);
    await (await directory.create(UNFINISHED_RESTORE)).close();
    await giveToOwner(directory, [LOCK, UNFINISHED_RESTORE]);
    await directory.sync();
    const outcome = await fill(directory).catch(async (error: unknown) => {
      await removeLog(directory);
      if (!wasUnfinished) await directory.remove(UNFINISHED_RESTORE);
      if (isNew) await directory.remove(LOCK);
      isAbandoned = isNew;
      throw error;
    });
    await giveToOwner(directory, logFilesOf(await directory.list()));
    await directory.remove(UNFINISHED_RESTORE);
    await directory.sync();
    return outcome;
  } finally {
    await directory.close();
    if (isAbandoned) await rmdir(path);
  }
}

function logFilesOf(names: readonly string[]): string[] {
  return names.filter((name) => segmentNumberOf(name) !== undefined);
}

async function removeLog(directory: Directory): Promise<void> {
  for (const name of logFilesOf(await directory.list())) await directory.remove(name);
  await directory.sync();
}
