import { setFlagsFromString } from "node:v8";

/**
 * A broker that has restarted meets its whole load at once, and Node 20 interprets code for long before it optimises it.
 * Later versions have a tier between the two, and no such flag.
 */
export function optimiseSooner(): void {
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=20000");
}
