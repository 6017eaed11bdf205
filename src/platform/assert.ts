/** Checks an invariant of Weir's own. Input from outside never reaches one: it gets an error that names its cause. */
export function assert(condition: unknown, invariant: string): asserts condition {
  if (!condition) throw new Error(`broken invariant: ${invariant}`);
}
