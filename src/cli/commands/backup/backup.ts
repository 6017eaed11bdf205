import { checkBackup } from "../../../backup/file/check.ts";
import { BACKUP_MEDIA_TYPE } from "../../../backup/file/format.ts";
import { describeGaps } from "../../../backup/summary.ts";
import { query } from "../../api/client.ts";
import { apiCommand } from "../../api/command.ts";
import type { CommandOutput } from "../../api/output.ts";
import { formatBytes } from "../../api/sizes.ts";
import type { CliCommand } from "../../command-line/command.ts";
import { required, switchFlag } from "../../command-line/flags.ts";
import { ProgressTeller } from "../../progress.ts";
import { tell } from "../../terminal.ts";
import { openDestination } from "./destination.ts";

export const backupCommand: CliCommand = apiCommand({
  describe: "Copy a running node's definitions and messages into one file",
  details:
    "The file has all that the node had confirmed when the command began, with password hashes. It needs an " +
    "administrator. In a cluster, back up each node: the command names the queues that this one does not have.",
  examples: ["weir backup weir.backup", "weir backup - | zstd > weir.backup.zst"],
  positionals: { file: required("Where to write it, or - for stdout") },
  flags: {
    "allow-lag": switchFlag("Go on if the node cannot make sure that it has all that its cluster has confirmed"),
  },
  async run(api, { file, "allow-lag": allowsLag }): Promise<CommandOutput> {
    const destination = await openDestination(file);
    const progress = new ProgressTeller();
    const download = await api.download(`/backup${query({ allow_lag: String(allowsLag) })}`, BACKUP_MEDIA_TYPE);
    const { summary, sizeBytes } = await checkBackup(download, {
      name: "the backup",
      copy: destination.write,
      progress: (doneBytes, totalBytes) =>
        progress.updateShare(`backing up ${formatBytes(totalBytes)}`, doneBytes / totalBytes),
    });
    await destination.finish();
    const { node, taken_at, missing, lagging, is_catalog_lagging } = summary;
    const where = file === "-" ? "was written to stdout" : `is in ${file}`;
    const lines = [
      `The backup of ${node} at ${taken_at} ${where} (${formatBytes(sizeBytes)}).`,
      ...describeGaps(summary),
    ];
    if (file !== "-")
      return { json: { file, bytes: sizeBytes, node, taken_at, missing, lagging, is_catalog_lagging }, lines };
    for (const line of lines) tell(line);
    return { json: undefined, lines: [] };
  },
});
