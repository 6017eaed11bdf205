// A migration copies no message and changes no segment of format 1. It appends segments whose pages and checkpoints name
// the bodies where they lie. So until it is complete, removing those segments undoes it.
import type { HostContext } from "../groups/host/context.ts";
import { decodeSegmentHeader, FORMAT_VERSION, SEGMENT_HEADER_BYTES } from "../log/format.ts";
import { Log, type LogOptions } from "../log/log.ts";
import { indexFile, segmentFile, segmentNumberOf } from "../log/segment.ts";
import type { Directory } from "../platform/disk.ts";
import type { Logger } from "../platform/logger.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { Conversion } from "./conversion.ts";
import { Format1Log } from "./format-1-log.ts";
import { type MigrationSurvey, survey } from "./survey.ts";

/**
 * An empty file that marks a migration as under way. It is durable before the first new segment is made, and is removed
 * before the node serves. New segments are deleted only if it exists: a log that merely looks unfinished may be a
 * damaged one that has confirmed messages.
 */
export const UNFINISHED_MIGRATION = "migration-unfinished";
const MIB = 1024 * 1024;

export type MigrationOptions = Omit<LogOptions, "failed">;

/** Whether the directory is of format 1, or its migration was interrupted. */
export async function needsMigration(directory: Directory): Promise<boolean> {
  const files = await directory.list();
  if (files.includes(UNFINISHED_MIGRATION)) return true;
  for (const number of numbersFromNewest(files)) {
    const version = files.includes(segmentFile(number)) ? await versionOf(directory, number) : undefined;
    if (version !== undefined) return version === 1;
  }
  return false;
}

/** Brings a directory of format 1 to today's format, for `recover` to open. It leaves any other alone. */
export async function migrate(options: MigrationOptions, logger: Logger): Promise<void> {
  const { directory, clock } = options;
  if (!(await needsMigration(directory))) return;
  const beganMs = clock.nowMs();
  const fields = { directory: directory.path, from: 1, to: FORMAT_VERSION };
  logger.info(fields, "migrating the data directory to a new storage format");
  await undoUnfinished(directory);
  const [source, surveyed] = await inspect(directory, logger);
  await checkSpace(directory, surveyed);
  await source.cleanUp();
  if (source.recovery.segments.length > 0) {
    await (await directory.create(UNFINISHED_MIGRATION)).close();
    await directory.sync();
    // After a failure the log never syncs again, so nothing that waits for it would end.
    await new Promise<void>((resolve, failed) => {
      convert(source, surveyed, { ...options, failed, log: new Log({ ...options, failed }, source.recovery) }).then(
        resolve,
        failed,
      );
    });
    await directory.remove(UNFINISHED_MIGRATION);
    await directory.sync();
  }
  logger.info({ ...fields, durationMs: Math.round(clock.nowMs() - beganMs) }, "migrated the data directory");
}

async function inspect(directory: Directory, logger: Logger): Promise<[Format1Log, MigrationSurvey]> {
  try {
    const source = await Format1Log.open(directory, logger);
    return [source, await survey(source)];
  } catch (cause) {
    if (!(cause instanceof OperatorError)) throw cause;
    const advice =
      "The directory is still in storage format 1, so repair it with Weir 0.1.0 and then start this version";
    throw new OperatorError(`${cause.message}. ${advice}`, { cause });
  }
}

async function checkSpace(directory: Directory, { neededBytes }: MigrationSurvey): Promise<void> {
  const freeBytes = await directory.freeBytes();
  if (freeBytes >= neededBytes) return;
  throw new OperatorError(
    `migrating ${directory.path} to storage format ${FORMAT_VERSION} needs ${Math.ceil(neededBytes / MIB)} MiB of ` +
      `free disk space, and there are ${Math.floor(freeBytes / MIB)} MiB: make room and start again. ` +
      "Nothing has changed, and Weir 0.1.0 can still open the directory",
  );
}

async function convert(source: Format1Log, surveyed: MigrationSurvey, context: HostContext): Promise<void> {
  const { log } = context;
  try {
    await new Conversion(source, surveyed, context).run().finally(() => log.close());
  } catch (error) {
    // The migration would fail again at every start, so it is undone, and the release that wrote the directory can open
    // it.
    await undoUnfinished(log.directory);
    throw error;
  }
}

async function undoUnfinished(directory: Directory): Promise<void> {
  const files = await directory.list();
  if (!files.includes(UNFINISHED_MIGRATION)) return;
  for (const number of numbersFromNewest(files)) {
    const hasFlush =
      files.includes(segmentFile(number)) && (await directory.sizeOf(segmentFile(number))) > SEGMENT_HEADER_BYTES;
    if (hasFlush && (await versionOf(directory, number)) !== FORMAT_VERSION) break;
    for (const file of [indexFile(number), segmentFile(number)]) if (files.includes(file)) await directory.remove(file);
  }
  await directory.sync();
  await directory.remove(UNFINISHED_MIGRATION);
  await directory.sync();
}

function numbersFromNewest(files: readonly string[]): number[] {
  return [...new Set(files.flatMap((file) => segmentNumberOf(file) ?? []))].sort((a, b) => b - a);
}

/** Undefined if the segment's header is torn or damaged. */
async function versionOf(directory: Directory, number: number): Promise<number | undefined> {
  return decodeSegmentHeader(await directory.read(segmentFile(number), 0, SEGMENT_HEADER_BYTES))?.version;
}
