import { lchownSync, lstatSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { OperatorError } from "../../platform/operator-error.ts";
import type { ImageLayout } from "./layout.ts";

/**
 * Gives the data to `user`, which is `UID:GID`, and becomes that user. The container starts as root because Docker
 * creates a missing directory of a bind mount for root.
 */
export function stepDown(user: string, { dataDir, volumes }: ImageLayout): void {
  if (!/^\d+:\d+$/.test(user)) throw new OperatorError("WEIR_SERVER_USER must be two numbers, as in 999:999");
  const [uid, gid] = user.split(":").map(Number) as [number, number];
  try {
    mkdirSync(dataDir, { recursive: true });
    const files = readdirSync(dataDir, { recursive: true, encoding: "utf8" }).map((name) => join(dataDir, name));
    // Some network file systems refuse root any change, even one that changes nothing.
    for (const path of [...volumes, dataDir, ...files]) if (lstatSync(path).uid !== uid) lchownSync(path, uid, gid);
    process.setgroups?.([]);
    process.setgid?.(gid);
    process.setuid?.(uid);
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new OperatorError(`cannot hand ${dataDir} to the user ${user} (${reason}): start the container with --user`, {
      cause,
    });
  }
}
