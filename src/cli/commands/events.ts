import { stringifyExactly } from "../../amqp/exact-json.ts";
import type { Actor, BrokerEvent } from "../../broker/events/event.ts";
import { path, query } from "../api/client.ts";
import { ANY_VHOST_FLAG, apiCommand } from "../api/command.ts";
import { type CommandOutput, table } from "../api/output.ts";
import type { CliCommand } from "../command-line/command.ts";
import { integerFlag, repeatableFlag, textFlag, withDefault } from "../command-line/flags.ts";
import { TIMES_HELP, timeFlag } from "../command-line/value-flags.ts";

const COLUMNS = ["time", "node", "type", "vhost", "subject", "by", "details"] as const;

export const eventsCommand: CliCommand = apiCommand({
  describe: "Show what has lately happened in the cluster and who did it, the newest last",
  details: `A node keeps its events in memory, so older ones are only in its log. ${TIMES_HELP}`,
  examples: ["weir events --since 2h", "weir events --type queue.purged,policy --subject orders"],
  flags: {
    count: withDefault(50, integerFlag(1, 1000, "Show this many of the newest")),
    type: repeatableFlag("TYPE", "Only this type, such as queue.deleted, or all of a kind, such as queue"),
    subject: textFlag("NAME", "Only those about the queue, user or other object of this name"),
    by: textFlag("USER", "Only what this user did"),
    since: timeFlag("Only those at or after this time"),
    ...ANY_VHOST_FLAG,
  },
  async run(api, { vhost, count, type, subject, by, since }): Promise<CommandOutput> {
    const route = vhost === undefined ? "/events" : path`/events/${vhost}`;
    const filter = query({ count, type: type.length > 0 ? type.join() : undefined, subject, user: by, since });
    const events = (await api.call<BrokerEvent[]>("GET", route + filter)).reverse();
    return { json: events, lines: table(events.map(rowOf), COLUMNS) };
  },
});

function rowOf(event: BrokerEvent): Record<(typeof COLUMNS)[number], string | null> {
  const { timestamp, node, type, vhost, subject, by, details, count } = event;
  const facts = Object.entries({ ...(count > 1 && { times: count }), ...details });
  return {
    time: new Date(timestamp).toISOString().replace(/\.\d+/, ""),
    node,
    type,
    vhost,
    subject,
    by: by && describeActor(by),
    details: facts.map(([name, value]) => `${name}=${stringifyExactly(value)}`).join(" "),
  };
}

function describeActor({ user, address, connection_name: name }: Actor): string {
  return `${user}${address ? `@${address}` : ""}${name ? ` (${name})` : ""}`;
}
