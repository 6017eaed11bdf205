// The flags that select messages, which looking at them and moving them share.
import type { MessageState } from "../../../queue/message/filter.ts";
import { DEATHS } from "../../../queue/rules.ts";
import {
  choiceFlag,
  type Flag,
  type FlagValues,
  repeatableFlag,
  textFlag,
  UsageError,
} from "../../command-line/flags.ts";
import { timeFlag } from "../../command-line/value-flags.ts";

/** Not imported, since their module would load the broker's layout of messages for every `weir queue` command. */
const STATES: readonly MessageState[] = ["ready", "unacknowledged", "delayed", "dead_letter"];

function filter<Value>(flag: Flag<Value>): Flag<Value> {
  return { ...flag, heading: "Filters, all of which a message must pass" };
}

export const FILTER_FLAGS = {
  contains: filter(textFlag("TEXT", "Its body has this text. Case matters")),
  header: filter({ ...repeatableFlag("NAME[=VALUE]", "It has this header, or has it with this value"), short: "H" }),
  "routing-key": filter({
    ...textFlag("KEY", "It has this routing key, or had it in a queue where it died"),
    short: "k",
  }),
  reason: filter(choiceFlag("REASON", DEATHS, "It last died for this reason")),
  origin: filter(textFlag("QUEUE", "It last died in this queue")),
  since: filter(timeFlag("It entered the queue at or after this time")),
  until: filter(timeFlag("It entered the queue before this time")),
  state: filter(
    choiceFlag(
      "STATE",
      STATES,
      "It is in this state, where a dead letter is one that its next queue does not have yet",
    ),
  ),
};

export type ApiFilter = Readonly<Record<string, string | number | readonly string[] | undefined>>;

/** Returns the filters that were given, under their names in the HTTP API. */
export function readFilter(flags: FlagValues<typeof FILTER_FLAGS>): ApiFilter {
  const { contains, header, "routing-key": routing_key, reason, origin, since, until, state } = flags;
  // It would select every message, and likely comes from a variable of the shell that is not set.
  if (contains === "") throw new UsageError("--contains needs a text that is not empty");
  const all = {
    contains,
    header: header.length > 0 ? header : undefined,
    routing_key,
    reason,
    origin,
    since,
    until,
    state,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}
