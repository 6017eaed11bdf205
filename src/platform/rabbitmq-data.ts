import { readdirSync } from "node:fs";
import { join } from "node:path";
import { OperatorError } from "./operator-error.ts";

/** The directory of a RabbitMQ node has some of these, whatever its version and its store of metadata. */
const NODE_ENTRIES = ["msg_stores", "schema.DAT", "rabbit_serial", "cluster_nodes.config"];
/** The names on the way from RabbitMQ's home to a node's directory, as in `mnesia/rabbit@host`. */
const TOWARDS_NODE = /^mnesia$|@/;
const MAX_DEPTH = 2;

/** Returns the directory of a RabbitMQ node, if `path` is one or has one where RabbitMQ would put it. */
export function findRabbitmqData(path: string, depth: number = 0): string | undefined {
  let names: string[];
  try {
    names = readdirSync(path);
  } catch (error) {
    // RabbitMQ often runs as another user. What has its names and cannot be read must not pass for empty.
    return depth > 0 && (error as NodeJS.ErrnoException).code === "EACCES" ? path : undefined;
  }
  if (names.some((name) => NODE_ENTRIES.includes(name))) return path;
  const deeper = depth < MAX_DEPTH ? names.filter((name) => TOWARDS_NODE.test(name)) : [];
  return deeper.map((name) => findRabbitmqData(join(path, name), depth + 1)).find(Boolean);
}

/** A broker that started empty there would look like one that had lost every queue. */
export function refuseRabbitmqData(path: string): void {
  const found = findRabbitmqData(path);
  if (found === undefined) return;
  throw new OperatorError(
    `${found} holds RabbitMQ's data, which Weir cannot read and has left as it is: give Weir an empty directory ` +
      "or volume, and bring the definitions and messages over as docs/moving-in.md shows",
  );
}
