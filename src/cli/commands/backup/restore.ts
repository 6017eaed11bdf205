import { counted } from "../../../admin/diagnosis/figures.ts";
import type { BackupSummary } from "../../../backup/file/format.ts";
import { gapsOf } from "../../../backup/restore/choice.ts";
import { checkOnly, restore } from "../../../backup/restore/restore.ts";
import { BackupSource } from "../../../backup/restore/source.ts";
import { describeGaps } from "../../../backup/summary.ts";
import { nodePlatform } from "../../../platform/platform.ts";
import { type CliCommand, defineCommand } from "../../command-line/command.ts";
import { required, rest, switchFlag, UsageError } from "../../command-line/flags.ts";
import { ProgressTeller } from "../../progress.ts";
import { printLines } from "../../terminal.ts";
import { STOPPED_NODE_FLAGS, settingsOfStoppedNode } from "../repair.ts";

export const restoreCommand: CliCommand = defineCommand({
  describe: "Check a backup, and make a new data directory of it",
  details:
    "The directory must be empty or absent. It becomes a single node, which no former peer takes for one of its own. " +
    "Given backups of several nodes of one cluster, it takes each queue from the one that has most of it.",
  examples: [
    "weir restore weir.backup --dry-run",
    "weir restore weir.backup --data-dir /var/lib/weir",
    "weir restore n1.backup n2.backup n3.backup --alone --data-dir /var/lib/weir",
  ],
  positionals: { file: required("What weir backup wrote, or - for stdin"), more: rest("Backups of the other nodes") },
  flags: {
    ...STOPPED_NODE_FLAGS,
    "dry-run": switchFlag("Check every byte of the backup, and write nothing"),
    alone: switchFlag("Make a new cluster of one from backups of a cluster's members"),
  },
  async run(given): Promise<void> {
    const paths = [given.file, ...given.more];
    if (new Set(paths).size < paths.length) throw new UsageError("a backup is named twice");
    if (paths.includes("-") && process.stdin.isTTY) throw new UsageError("stdin is a terminal: pipe a backup into it");
    const teller = new ProgressTeller();
    const progress = (step: string, done: number, total: number): void => teller.updateShare(step, done / total);
    const sources: BackupSource[] = [];
    for (const path of paths) {
      sources.push(
        path === "-" ? new BackupSource("the backup on stdin", process.stdin) : await BackupSource.open(path),
      );
    }
    if (given["dry-run"]) {
      return report(await checkOnly(sources, progress), "Every record and body is intact. Nothing was written.");
    }
    const settings = await settingsOfStoppedNode(given);
    const options = { settings, platform: nodePlatform(), goesAlone: given.alone, progress };
    const { summaries, queueCount, messageCount } = await restore(sources, options);
    for (const source of sources) await source.close();
    const restored = `${counted(queueCount, "queue")} with ${counted(messageCount, "message")}`;
    const advice = summaries.some(({ nodes }) => nodes.length > 1) ? " Start it without --peers." : "";
    return report(summaries, `Restored the definitions and ${restored} into ${settings.data_dir}.${advice}`);
  },
});

function report(summaries: readonly BackupSummary[], outcome: string): Promise<void> {
  return printLines([
    ...summaries.map(({ node, taken_at, weir_version }) => `Backup of ${node} at ${taken_at}, by Weir ${weir_version}`),
    ...describeGaps(gapsOf(summaries)),
    outcome,
  ]);
}
