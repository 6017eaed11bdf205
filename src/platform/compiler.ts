import { setFlagsFromString } from "node:v8";

/** Shortens the seconds for which a node that comes under load runs slow code and compiles. */
export function warmUpSooner(): void {
  // V8 would compile the first pass of each loop apart from the rest, which doubles the code of our many short loops.
  setFlagsFromString("--no-turbo-loop-peeling");
  // Later versions have a quick middle tier, and not this flag.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=20000");
}
