import { existsSync } from "node:fs";
import { defaultUserOf } from "../catalog/default-user.ts";
import type { Directory } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";
import type { Platform } from "../platform/platform.ts";
import type { Settings } from "../settings/schema.ts";
import { giveToOwner } from "./ownership.ts";
import { reportOf } from "./report.ts";
import { rewrite } from "./rewrite.ts";
import { salvage } from "./salvage.ts";
import { isHarmless } from "./survey.ts";
import { beginSwap, finishSwap, isSwapping, refuseHalfSwapped } from "./swap.ts";
import { refuseHalfRestored } from "./unfinished-restore.ts";

const REJOIN =
  "this node is one of several, which rely on what it has stored: move its data directory away, start it blank and " +
  "run weir cluster replace on another node; or make it a cluster of one with --alone";

const CUT_BY_START = "a start cuts it off, and gets from the other nodes what they have of it";

export interface RepairOptions {
  readonly settings: Settings;
  readonly platform: Platform;
  readonly isDryRun: boolean;
  /** `--alone`: turns the node into a cluster of one, whether or not it is damaged. */
  readonly goesAlone: boolean;
  /** Takes the report, a line at a time. */
  say(line: string): void;
}

/** Throws an OperatorError if the directory is damaged and stays so. */
export async function repair(options: RepairOptions): Promise<void> {
  const { settings, platform } = options;
  if (!existsSync(settings.data_dir)) throw new OperatorError(`there is no data directory ${settings.data_dir}`);
  const directory = await platform.disk.lock(settings.data_dir);
  try {
    await giveToOwner(directory, ["lock"]);
    await refuseHalfRestored(directory);
    if (options.isDryRun) await refuseHalfSwapped(directory);
    if ((await isSwapping(directory)) || (await prepare(directory, options))) {
      options.say(`repaired; the original files and the report are in ${await finishSwap(directory)}`);
    }
  } finally {
    await directory.close();
  }
}

/** Checks the log and, if it needs a repair, writes the new one beside it. Returns whether there is one to swap in. */
async function prepare(source: Directory, options: RepairOptions): Promise<boolean> {
  const { settings, platform, isDryRun, goesAlone, say } = options;
  const { clock, random, disk } = platform;
  const defaults = { vhost: settings.default_vhost, user: defaultUserOf(settings, random) };
  const salvaged = await salvage(source, defaults, clock.wallMs());
  const { findings, hasPeers } = salvaged;
  const staysMember = hasPeers && !goesAlone;
  const harmful = findings.filter((finding) => !isHarmless(finding));
  const isDamaged = harmful.some(({ isInLastFlush }) => !(isInLastFlush && staysMember));
  if (!isDamaged && !(goesAlone && hasPeers)) {
    for (const { file, problem } of findings) say(`${file} ${problem}`);
    say(`${harmful.length > 0 ? CUT_BY_START : "every record and body is intact"}: there is nothing to repair`);
    return false;
  }
  const report = reportOf(salvaged);
  if (hasPeers && goesAlone) report.push("what only the other nodes had is not counted; start it without --peers");
  for (const line of report) say(line);
  if (staysMember) throw new OperatorError(REJOIN);
  if (isDryRun && isDamaged) throw new OperatorError(`${source.path} is damaged: repair it without --dry-run`);
  if (isDryRun) return false;
  await beginSwap(source, `${report.join("\n")}\n`, async (path) => {
    const directory = await disk.lock(path);
    const sizes = { segmentBytes: settings["storage.segment_size"], cacheBytes: settings["storage.cache_size"] };
    await rewrite(salvaged, { directory, clock, random, ...sizes, nodeName: settings.node_name }).finally(() =>
      directory.close(),
    );
  });
  return true;
}
