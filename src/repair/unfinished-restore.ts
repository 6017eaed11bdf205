import type { Directory } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";

/** An empty file that is durable before a restore writes its first segment, and is removed after its last is. */
export const UNFINISHED_RESTORE = "restore-unfinished";

/** Half of a restored log would otherwise open as a whole one with fewer messages. */
export async function refuseHalfRestored(directory: Directory): Promise<void> {
  if ((await directory.list()).includes(UNFINISHED_RESTORE)) {
    throw new OperatorError(`a restore into ${directory.path} was interrupted: run weir restore again`);
  }
}
