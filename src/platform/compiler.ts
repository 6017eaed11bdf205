import { setFlagsFromString } from "node:v8";

/**
 * The path of a message is many small functions, about twice what V8 would inline. Any more, and a node that starts
 * under load spends its time compiling. V8's flags change between versions, so this is set only where it was measured.
 */
export function inlineMore(): void {
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--max-inlined-bytecode-size-cumulative=1800");
}
