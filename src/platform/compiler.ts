import { setFlagsFromString } from "node:v8";

/** V8's flags change between versions, so these are set only where they were measured. */
export function tuneCompiler(): void {
  if (!process.versions.node.startsWith("20.")) return;
  // A broker that has restarted meets its whole load at once, and must not interpret it for long.
  setFlagsFromString("--interrupt-budget=20000");
  // The path of a message is many small functions, more than V8 would inline.
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=4000");
}
