import type { CommandModule } from "yargs";
import type { LimitsBody } from "../../admin/api/cluster/limit-routes.ts";
import type { AlarmLimits } from "../../admin/node-view.ts";
import { path } from "../api/client.ts";
import { apiCommand, commandGroup } from "../api/command.ts";
import { type Report, table } from "../api/report.ts";
import { formatBytes } from "../api/sizes.ts";
import { textFlag } from "../flags.ts";

function setter(resource: string, describe: string, keyFor: (value: string) => keyof AlarmLimits): CommandModule {
  return apiCommand({
    command: `${resource} <limit>`,
    describe,
    flags: (parser) =>
      parser
        .positional("limit", { type: "string", demandOption: true, describe: "The new limit" })
        .option("node", { ...textFlag("Only this node"), defaultDescription: "every node that is up" }),
    async run(api, { limit, node }): Promise<Report> {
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

export const limitCommands: CommandModule = commandGroup("limit", "Move the alarms' limits until the next restart", [
  // Without a unit it is a share, so that "60" is refused and not taken for 60 bytes.
  setter("memory", "Set the memory watermark: a share such as 0.6, or a size such as 2GiB", (limit) =>
    /[a-z]/i.test(limit) ? "vm_memory_high_watermark.absolute" : "vm_memory_high_watermark.relative",
  ),
  setter("disk", "Set the free space below which the disk alarm rises, such as 2GB", () => "disk_free_limit.absolute"),
]);
