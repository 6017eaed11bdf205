import { lchown, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Directory } from "../platform/disk.ts";

const ROOT = 0;

/** Gives files that root has made to the owner of the data directory, whose node could not open them otherwise. */
export async function giveToOwner(directory: Directory, names: readonly string[]): Promise<void> {
  if (process.geteuid?.() !== ROOT) return;
  const { uid, gid } = await stat(directory.path);
  for (const name of names) await lchown(join(directory.path, name), uid, gid);
}
