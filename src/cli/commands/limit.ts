import type { LimitsBody } from "../../admin/api/cluster/limit-routes.ts";
import type { AlarmLimits } from "../../admin/node-view.ts";
import { path } from "../api/client.ts";
import { apiCommand } from "../api/command.ts";
import { type CommandOutput, table } from "../api/output.ts";
import { formatBytes } from "../api/sizes.ts";
import { type CliCommand, Verbs } from "../command-line/command.ts";
import { required, textFlag } from "../command-line/flags.ts";

function setter(describe: string, forms: string, keyFor: (value: string) => keyof AlarmLimits): CliCommand {
  return apiCommand({
    describe,
    details: "The new limit holds until the node restarts.",
    positionals: { limit: required(forms) },
    flags: { node: { ...textFlag("NAME", "Only this node"), defaultText: "every node that is up" } },
    async run(api, { limit, node }): Promise<CommandOutput> {
      const route = node === undefined ? "/node-limits" : path`/node-limits/${node}`;
      const nodes = await api.call<LimitsBody[]>("PUT", route, { [keyFor(limit)]: limit });
      const rows = nodes.map(({ name, mem_limit, disk_free_limit }) => ({
        name,
        mem_limit: formatBytes(mem_limit),
        disk_free_limit: formatBytes(disk_free_limit),
      }));
      return { json: nodes, lines: table(rows, ["name", "mem_limit", "disk_free_limit"]) };
    },
  });
}

export const limitVerbs: Verbs = new Verbs({
  // Without a unit it is a share, so that "60" is refused and not taken for 60 bytes.
  memory: setter(
    "Set the memory use above which publishers are blocked",
    "A share of the machine's memory, such as 0.6, or a size, such as 2GiB",
    (limit) => (/[a-z]/i.test(limit) ? "vm_memory_high_watermark.absolute" : "vm_memory_high_watermark.relative"),
  ),
  disk: setter(
    "Set the free disk space below which publishers are blocked",
    "A size, such as 2GB",
    () => "disk_free_limit.absolute",
  ),
});
