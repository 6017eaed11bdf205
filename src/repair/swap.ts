// Puts a new log in the place of the old. One folder holds both on their way, and its name tells how far they have come:
//
//   repair.writing  →  repair.moving-out  →  repair.moving-in  →  before-repair-N
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isDamagedFlush } from "../log/recovery/damaged-flushes.ts";
import { segmentNumberOf } from "../log/segment.ts";
import { type Directory, syncDirectory } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { giveToOwner } from "./ownership.ts";

const [WRITING, MOVING_OUT, MOVING_IN] = ["repair.writing", "repair.moving-out", "repair.moving-in"];
const NEW_LOG = "new";

export async function isSwapping(directory: Directory): Promise<boolean> {
  return (await directory.list()).some((name) => name === MOVING_OUT || name === MOVING_IN);
}

/**
 * Throws if a repair was interrupted while it moved files. Half of a log might otherwise open as an older log, or as an
 * empty one.
 */
export async function refuseHalfSwapped(directory: Directory): Promise<void> {
  if (await isSwapping(directory)) {
    throw new OperatorError(`a repair of ${directory.path} was interrupted: run weir repair again to finish it`);
  }
}

/** Has `write` fill a folder with the new log. Until that has succeeded, the old one is untouched. */
export async function beginSwap(
  directory: Directory,
  report: string,
  write: (path: string) => Promise<void>,
): Promise<void> {
  const folder = join(directory.path, WRITING);
  const discard = (): Promise<void> => rm(folder, { recursive: true, force: true });
  await discard();
  try {
    await mkdir(join(folder, NEW_LOG), { recursive: true, mode: 0o700 });
    // This is done before writing as well as after, so that the owner can remove what an interrupted repair leaves.
    await giveToOwner(directory, [WRITING, join(WRITING, NEW_LOG)]);
    await writeFile(join(folder, "report.txt"), report, { mode: 0o600, flush: true });
    await write(join(folder, NEW_LOG));
    const written = await readdir(folder, { recursive: true });
    await giveToOwner(
      directory,
      written.map((name) => join(WRITING, name)),
    );
  } catch (cause) {
    await discard();
    throw new OperatorError(`cannot write the new log, so nothing has changed: ${(cause as Error).message}`, { cause });
  }
  await advance(directory, WRITING, MOVING_OUT);
}

/** May be run again after a crash at any point. Returns the path of the folder with the original files. */
export async function finishSwap(directory: Directory): Promise<string> {
  const { path } = directory;
  const names = await directory.list();
  if (names.includes(MOVING_OUT)) {
    await moveLog(path, join(path, MOVING_OUT));
    await advance(directory, MOVING_OUT, MOVING_IN);
  }
  const newLog = join(path, MOVING_IN, NEW_LOG);
  if ((await readdir(join(path, MOVING_IN))).includes(NEW_LOG)) await moveLog(newLog, path);
  await rm(newLog, { recursive: true, force: true });
  let number = 1;
  while (names.includes(`before-repair-${number}`)) number++;
  await advance(directory, MOVING_IN, `before-repair-${number}`);
  return join(path, `before-repair-${number}`);
}

async function moveLog(from: string, to: string): Promise<void> {
  for (const file of await readdir(from)) {
    if (segmentNumberOf(file) !== undefined || isDamagedFlush(file)) await rename(join(from, file), join(to, file));
  }
  for (const path of [to, from]) await syncDirectory(path);
}

async function advance(directory: Directory, from: string, to: string): Promise<void> {
  await directory.rename(from, to);
  await directory.sync();
}
