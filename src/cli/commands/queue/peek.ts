import { counted, whole } from "../../../admin/diagnosis/figures.ts";
import { type ApiClient, path, query } from "../../api/client.ts";
import { apiCommand, VHOST_FLAG } from "../../api/command.ts";
import type { CommandOutput } from "../../api/output.ts";
import type { CliCommand } from "../../command-line/command.ts";
import { choiceFlag, integerFlag, nameOf, textFlag, UsageError, withDefault } from "../../command-line/flags.ts";
import { TIMES_HELP } from "../../command-line/value-flags.ts";
import { ProgressTeller } from "../../progress.ts";
import { type ApiFilter, FILTER_FLAGS, readFilter } from "./filters.ts";
import { describeMessage, type PeekedMessage } from "./message-text.ts";

const MiB = 1024 * 1024;
/** How much of a body is shown by default. The larger is the most that the API gives. */
const SHOWN_BYTES = { table: 2000, json: 16 * MiB } as const;
/** The output is put together in memory, so the search stops when the bodies add up to this. */
const OUTPUT_MAX_BYTES = 32 * MiB;

interface MessagePage {
  readonly items: readonly PeekedMessage[];
  /** Where to go on, or null at the end of the queue. */
  readonly cursor: string | null;
  readonly scanned: number;
  readonly total: number;
}

export const peek: CliCommand = apiCommand({
  describe: "Show or search a queue's messages, without taking them",
  details: `Nothing is delivered, marked as redelivered or counted. ${TIMES_HELP}`,
  examples: [
    "weir queue peek jobs.dead --contains order-4711",
    "weir queue peek jobs.dead --reason rejected --since 2h --formatter json",
  ],
  positionals: { queue: nameOf("queue") },
  flags: {
    count: withDefault(10, integerFlag(1, 1000, "The most messages to show")),
    cursor: textFlag("CURSOR", "Go on where an earlier search stopped"),
    id: textFlag("ID", "Show only the message with this id"),
    truncate: {
      ...integerFlag(0, SHOWN_BYTES.json, "The most bytes to show of each body"),
      defaultText: `${SHOWN_BYTES.table}, and 16 MiB for JSON or with --id`,
    },
    encoding: withDefault(
      "auto",
      choiceFlag("FORM", ["auto", "base64"], "How to show a body, where auto is as text if it is UTF-8"),
    ),
    ...VHOST_FLAG,
    ...FILTER_FLAGS,
  },
  async run(api, given, form): Promise<CommandOutput> {
    const { vhost, queue, id, count, cursor, encoding, truncate } = given;
    const route = path`/queues/${vhost}/${queue}/messages`;
    const filter = readFilter(given);
    const isFiltered = Object.keys(filter).length > 0;
    if (id !== undefined) {
      if (isFiltered || cursor !== undefined) throw new UsageError("--id takes no filter and no --cursor");
      return show([await api.call<PeekedMessage>("GET", route + path`/${id}` + query({ encoding, truncate }))]);
    }
    const parameters = { ...filter, encoding, truncate: truncate ?? SHOWN_BYTES[form] };
    const found = await search(api, route, parameters, count, cursor);
    const { items, scanned, total } = found;
    const searched = isFiltered ? `, after a search of ${whole(scanned)}` : "";
    const summary = `${whole(items.length)} of the ${counted(total, "message")} in ${queue} shown${searched}.`;
    const { json, lines } = show(items);
    return {
      json,
      lines: [...lines, ...(items.length > 0 ? [""] : []), summary],
      note: found.cursor === null ? undefined : `there may be more; to go on, add: --cursor ${found.cursor}`,
    };
  },
});

/** One request searches for a second at most, so this asks until it has `count` messages or the queue ends. */
async function search(
  api: ApiClient,
  route: string,
  parameters: ApiFilter,
  count: number,
  start: string | undefined,
): Promise<MessagePage> {
  const progress = new ProgressTeller();
  const items: PeekedMessage[] = [];
  let [cursor, scanned, shownBytes] = [start, 0, 0];
  for (;;) {
    const page = await api.call<MessagePage>(
      "GET",
      route + query({ ...parameters, cursor, count: count - items.length }),
    );
    items.push(...page.items);
    scanned += page.scanned;
    for (const { payload } of page.items) shownBytes += payload.length;
    if (page.cursor === null || items.length >= count || shownBytes >= OUTPUT_MAX_BYTES)
      return { ...page, items, scanned };
    cursor = page.cursor;
    progress.update(`searched ${whole(scanned)} of ${whole(page.total)}, and found ${whole(items.length)} so far`);
  }
}

function show(messages: readonly PeekedMessage[]): CommandOutput {
  return {
    // For no properties the API has an empty list, as RabbitMQ's does, on which `jq .properties.headers` would fail.
    json: messages.map((message) => ({ ...message, properties: { ...message.properties } })),
    lines: messages.flatMap((message, i) => [...(i > 0 ? [""] : []), ...describeMessage(message)]),
  };
}
