import { inspect } from "node:util";

/** A fault in Weir itself. Nothing catches it, so it ends the node, whose state can no longer be trusted. */
export class BrokenInvariant extends Error {}

/**
 * Checks an invariant of Weir's own. Input from outside never reaches one: it gets an error that names its cause.
 * `values` go into the message, and are formatted only if the check fails.
 */
export function assert(condition: unknown, invariant: string, values?: object): asserts condition {
  if (!condition) broken(invariant, values);
}

/** For the path of a message, where `if (…) broken(…)` does not even build `values`. */
export function broken(invariant: string, values?: object): never {
  const details = values ? ` ${inspect(values, { breakLength: Number.POSITIVE_INFINITY, depth: 2 })}` : "";
  throw new BrokenInvariant(`broken invariant: ${invariant}${details}`);
}
