// Flags whose values have a structure: tables and times.
import { parseExactly, stringifyExactly } from "../../amqp/exact-json.ts";
import { type Flag, UsageError } from "./flags.ts";

const STARTS_LIKE_JSON = /^["[{]/;
const AGE = /^(?<amount>\d{1,6})(?<unit>[smhd])$/;
const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** A shorter number is likelier a year, or seconds, than a moment in the 1970s. */
const EPOCH_MS = /^\d{12,15}$/;
const ISO_TIME = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;

export const VALUES_HELP = `A VALUE that is a number, true, false or other JSON has that type, and any other is text. To keep 42 as text, write '"42"'.`;
export const TIMES_HELP =
  "A TIME is an age such as 90s, 15m, 2h or 7d, a time such as 2026-03-01T09:30:00Z, or milliseconds since 1970.";

/** A repeatable `NAME=VALUE`, such as a header or a queue's argument. */
export function tableFlag(describe: string): Flag<Readonly<Record<string, unknown>>> {
  return pairsFlag(describe, readValue);
}

export function pairsFlag<Value>(
  describe: string,
  read: (text: string, where: string) => Value,
): Flag<Readonly<Record<string, Value>>> {
  return {
    placeholder: "NAME=VALUE",
    describe: `${describe}. May be repeated`,
    absent: {},
    read(pair, flag, previous): Record<string, Value> {
      const at = pair.indexOf("=");
      if (at < 1) throw new UsageError(`${flag} must look like NAME=VALUE`);
      const name = pair.slice(0, at);
      return { ...previous, [name]: read(pair.slice(at + 1), `${flag} ${name}`) };
    },
  };
}

/** A number counts as one only if it keeps its spelling, so that `007` and `1.10` stay the texts that they are. */
function readValue(text: string, where: string): unknown {
  const parsed = parseOne(text);
  if (!STARTS_LIKE_JSON.test(text)) return parsed !== undefined && stringifyExactly(parsed) === text ? parsed : text;
  if (parsed === undefined) throw new UsageError(`${where} starts like JSON, and is not valid JSON`);
  return parsed;
}

function parseOne(text: string): unknown {
  try {
    // Within a list, since `parseExactly` would round a long integer that stands alone.
    const values = parseExactly(`[${text}]`) as unknown[];
    return values.length === 1 ? values[0] : undefined;
  } catch {
    return undefined;
  }
}

/** Its value is in milliseconds since 1970. */
export function timeFlag(describe: string): Flag<number | undefined> {
  const read = (text: string, flag: string): number => {
    const { amount, unit = "" } = AGE.exec(text)?.groups ?? {};
    if (amount !== undefined) return Math.max(0, Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0));
    if (EPOCH_MS.test(text)) return Number(text);
    if (ISO_TIME.test(text) && Date.parse(text) >= 0) return Date.parse(text);
    const forms = "an age such as 15m or 2h, or a time such as 2026-03-01T09:30:00Z";
    throw new UsageError(`${flag} must be ${forms}, not ${JSON.stringify(text)}`);
  };
  return { placeholder: "TIME", describe, absent: undefined, read };
}
