import { AmqpError } from "../amqp/errors.ts";
import type { SetLimit } from "./commands.ts";
import { checkOneOf } from "./names.ts";
import type { NamedLimits } from "./records.ts";

export function checkLimits(limits: NamedLimits<string> | undefined, names: readonly string[]): void {
  for (const [name, limit] of Object.entries(limits ?? {})) {
    checkOneOf("a limit", name, names);
    if (!Number.isSafeInteger(limit)) throw new AmqpError("PRECONDITION_FAILED", `${name} must be a whole number`);
  }
}

export function limitsAfter({ limit, value }: SetLimit, limits: NamedLimits<string> = {}): NamedLimits<string> {
  const { [limit]: _, ...others } = limits;
  return value === undefined ? others : { ...others, [limit]: value };
}

/** A limit that is absent or negative is `Infinity`. */
export function limitOf<Name extends string>({ limits }: { readonly limits?: NamedLimits<Name> }, name: Name): number {
  const limit = limits?.[name] ?? -1;
  return limit < 0 ? Number.POSITIVE_INFINITY : limit;
}
