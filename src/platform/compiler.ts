import { setFlagsFromString } from "node:v8";

/**
 * V8 optimizes the first pass of each loop apart from the rest. The path of a message is many small functions with short
 * loops, so that doubles their code, and a node that comes under load spends its first seconds compiling.
 */
export function compileLess(): void {
  setFlagsFromString("--no-turbo-loop-peeling");
}
