// Checks that a packet's JSON head has the expected fields. Unlike a zod schema they copy nothing, so they are cheap
// enough for the path of a message.

export type ShapeCheck = (value: unknown) => boolean;

export const isCount: ShapeCheck = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
export const isNumber: ShapeCheck = (value) => typeof value === "number";
export const isText: ShapeCheck = (value) => typeof value === "string";
export const isFlag: ShapeCheck = (value) => typeof value === "boolean";

export function optional(check: ShapeCheck): ShapeCheck {
  return (value) => value === undefined || check(value);
}

export function oneOf(choices: readonly unknown[]): ShapeCheck {
  return (value) => choices.includes(value);
}

export function listOf(check: ShapeCheck): ShapeCheck {
  return (value) => Array.isArray(value) && value.every(check);
}

/** Further fields pass, so that a later version may add some. */
export function fields(checks: Readonly<Record<string, ShapeCheck>>): ShapeCheck {
  const named = Object.entries(checks);
  return (value) => {
    if (typeof value !== "object" || value === null) return false;
    for (const [name, check] of named) if (!check((value as Record<string, unknown>)[name])) return false;
    return true;
  };
}

/**
 * Checks a union by its `kind` field. Pass the union's kinds as `Kind`, and the compiler reports any that is missing.
 */
export function byKind<Kind extends string>(
  kinds: Readonly<Record<Kind, Readonly<Record<string, ShapeCheck>>>>,
): ShapeCheck {
  const checks = new Map<unknown, ShapeCheck>();
  for (const kind of Object.keys(kinds) as Kind[]) checks.set(kind, fields(kinds[kind]));
  return (value) => checks.get((value as { kind?: unknown } | null | undefined)?.kind)?.(value) ?? false;
}

export function misshapen(cause?: unknown): RangeError {
  return new RangeError("a packet of the wrong shape", { cause });
}
