// A restore never puts a backup's files back. As a repair does, it copies the definitions and the messages into a new log,
// with a new member id and a new cluster. So no node can rely on a vote or an entry that the backup does not have.
import { join } from "node:path";
import { defaultUserOf } from "../../catalog/default-user.ts";
import { CATALOG_GROUP } from "../../groups/catalog/catalog-replica.ts";
import type { Directory, ReadableDirectory } from "../../platform/disk.ts";
import { cannot, OperatorError } from "../../platform/operator-error.ts";
import type { Platform } from "../../platform/platform.ts";
import { sum } from "../../primitives/sum.ts";
import { rewrite } from "../../repair/rewrite.ts";
import { type QueueOutcome, type Salvage, salvage } from "../../repair/salvage.ts";
import { isHarmless } from "../../repair/survey.ts";
import type { Settings } from "../../settings/schema.ts";
import type { CheckedBackup } from "../file/check.ts";
import type { BackupSummary } from "../file/format.ts";
import { furthestCopies } from "./choice.ts";
import type { BackupSource } from "./source.ts";
import { fillDirectory, requireEmpty } from "./target.ts";

const COPY_OF_PIPE = "restore-input";

export interface RestoreOptions {
  readonly settings: Settings;
  readonly platform: Platform;
  /** `--alone`: the operator knows that backups of a cluster's members make a new cluster of one. */
  readonly goesAlone: boolean;
  progress(step: string, doneBytes: number, totalBytes: number): void;
}

export interface Restored {
  readonly summaries: readonly BackupSummary[];
  readonly queueCount: number;
  readonly messageCount: number;
}

/** Checks backups that are to be restored together, and writes nothing. */
export async function checkOnly(
  sources: readonly BackupSource[],
  progress: RestoreOptions["progress"],
): Promise<BackupSummary[]> {
  const checker = new SourceChecker({ goesAlone: true, progress });
  const summaries: BackupSummary[] = [];
  for (const source of sources) summaries.push((await checker.check(source)).summary);
  return summaries;
}

export async function restore(sources: readonly BackupSource[], options: RestoreOptions): Promise<Restored> {
  const { settings, platform } = options;
  const checker = new SourceChecker(options);
  const checked = new Map<BackupSource, CheckedBackup>();
  await requireEmpty(settings.data_dir);
  for (const source of sources) if (!source.isPipe) checked.set(source, await checker.check(source));
  return fillDirectory(platform.disk, settings.data_dir, async (directory) => {
    for (const source of sources.filter(({ isPipe }) => isPipe)) {
      await source.copyTo(join(directory.path, COPY_OF_PIPE));
      checked.set(source, await checker.check(source));
    }
    return merge(checked, directory, options);
  }).catch(cannot(`restore into ${settings.data_dir}`));
}

/** Checks backups one after another, and refuses one that does not fit as soon as its summary is read. */
class SourceChecker {
  readonly #options: Pick<RestoreOptions, "goesAlone" | "progress">;
  #first: { readonly name: string; readonly clusterId: string } | undefined;

  constructor(options: Pick<RestoreOptions, "goesAlone" | "progress">) {
    this.#options = options;
  }

  check(source: BackupSource): Promise<CheckedBackup> {
    return source.check({
      accept: (summary) => this.#accept(source.name, summary),
      progress: (doneBytes, totalBytes) => this.#options.progress(`checking ${source.name}`, doneBytes, totalBytes),
    });
  }

  #accept(name: string, { cluster_id: clusterId, node, nodes }: BackupSummary): void {
    this.#first ??= { name, clusterId };
    if (clusterId !== this.#first.clusterId) {
      throw new OperatorError(`${name} and ${this.#first.name} are backups of different clusters`);
    }
    if (nodes.length > 1 && !this.#options.goesAlone) {
      throw new OperatorError(
        `${name} is a backup of ${node}, one of ${nodes.length} nodes, and can never rejoin their cluster: if that still ` +
          `runs, start ${node} blank and run weir cluster replace; or make a new cluster of one with --alone`,
      );
    }
  }
}

async function merge(
  checked: ReadonlyMap<BackupSource, CheckedBackup>,
  directory: Directory,
  options: RestoreOptions,
): Promise<Restored> {
  const { settings, platform, progress } = options;
  const { clock, random } = platform;
  const summaries = [...checked.values()].map(({ summary }) => summary);
  const chosen = furthestCopies(summaries);
  const basePosition = chosen.get(CATALOG_GROUP) ?? 0;
  const needed = new Set([basePosition, ...chosen.values()]);
  const backups = [...checked].map(([source, backup], position) => ({ source, backup, position }));
  const used = backups.filter(({ position }) => needed.has(position));
  // Each backup is read once to find its messages, and then up to once more to copy them.
  const totalBytes = 2 * sum(used, ({ backup }) => backup.sizeBytes);
  let doneBytes = 0;
  const counted = (bytes: number): void => {
    doneBytes = Math.min(totalBytes, doneBytes + bytes);
    progress("restoring", doneBytes, totalBytes);
  };
  const salvages = new Map<number, Salvage>();
  const outcomes = new Map<number, QueueOutcome>();
  for (const { source, backup, position } of used) {
    const found = await contentsOf(counting(source.directoryOf(backup), counted), options);
    salvages.set(position, found);
    for (const queue of found.queues)
      if (chosen.get(queue.record.id) === position) outcomes.set(queue.record.id, queue);
  }
  const base = salvages.get(basePosition) as Salvage;
  const queues = base.queues.map((queue) => outcomes.get(queue.record.id) ?? queue);
  const sizes = { segmentBytes: settings["storage.segment_size"], cacheBytes: settings["storage.cache_size"] };
  await rewrite({ ...base, queues }, { directory, clock, random, ...sizes, nodeName: settings.node_name });
  return { summaries, queueCount: queues.length, messageCount: sum(queues, ({ keptCount }) => keptCount) };
}

async function contentsOf(log: ReadableDirectory, { settings, platform }: RestoreOptions): Promise<Salvage> {
  const defaults = { vhost: settings.default_vhost, user: defaultUserOf(settings, platform.random) };
  const found = await salvage(log, defaults, platform.clock.wallMs(), { seeksUnclaimed: false });
  const harm = found.findings.find((finding) => !isHarmless(finding));
  if (harm) throw new OperatorError(`${log.path} is damaged: its ${harm.file} ${harm.problem}`);
  return found;
}

function counting(directory: ReadableDirectory, counted: (bytes: number) => void): ReadableDirectory {
  return {
    ...directory,
    read(name, position, length, into): Promise<Buffer> {
      counted(length);
      return directory.read(name, position, length, into);
    },
  };
}
