// An import is checked as a whole and then applied in batches, so that clients are served all the while.
import { AmqpError } from "../../amqp/errors.ts";
import type { Declaration, DeclarationBatch } from "../../catalog/commands.ts";
import { requireFeaturesOf } from "../../catalog/features/levels.ts";
import { limitOf } from "../../catalog/limits.ts";
import { filterInSlices, forEachInSlices, mapInSlices, pause } from "../../primitives/slices.ts";
import type { Broker } from "../broker.ts";
import { restoreArguments } from "./original-arguments.ts";
import { CLUSTER_WIDE, type Definitions, describeRow, SECTIONS, type Section } from "./sections.ts";
import { type ImportOptions, Translator } from "./translator.ts";

const REFUSALS_LISTED = 1000;
/** Sized so that a node applies a batch in a few milliseconds. A binding weighs 1, and anything else `OTHER_WEIGHT`. */
const BATCH_WEIGHT = 500;
const OTHER_WEIGHT = 5;

/** The definitions have faults, and nothing was imported. */
export class ImportRefusal extends AmqpError {
  /** Each names a row and says why. There are `count` in all, of which these are the first. */
  readonly listed: readonly string[];
  readonly count: number;

  constructor(listed: readonly string[], count: number) {
    super(
      "PRECONDITION_FAILED",
      [...listed, ...(count > listed.length ? [`and ${count - listed.length} more`] : [])].join("; "),
    );
    this.listed = listed;
    this.count = count;
  }
}

/** Where a row stands in the definitions. */
interface RowPosition {
  readonly section: Section;
  readonly index: number;
}

interface ImportStep extends RowPosition {
  command: Declaration;
}

/** Returns the commands that would import the definitions, or throws an `ImportRefusal`. It changes nothing. */
export async function checkImport(
  broker: Broker,
  definitions: Definitions,
  options: ImportOptions = {},
): Promise<Declaration[]> {
  const listed: string[] = [];
  let count = 0;
  const attempt = ({ section, index }: RowPosition, work: () => void): void => {
    try {
      work();
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      if (++count > REFUSALS_LISTED) return;
      listed.push(`${describeRow(section, index, definitions[section][index])}: ${error.explanation}`);
    }
  };

  const translator = new Translator(broker, options);
  const given: ImportStep[] = [];
  for (const section of SECTIONS.filter((name) => options.into === undefined || !CLUSTER_WIDE.includes(name))) {
    await forEachInSlices(definitions[section].entries(), ([index, row]) =>
      attempt({ section, index }, () => {
        for (const command of translator.translate(section, row)) given.push({ section, index, command });
      }),
    );
  }
  await restoreArguments(broker.catalog, given);
  const steps = await inOrderOfApplying(given);

  const draft = broker.catalog.draft();
  for (const step of steps) {
    attempt(step, () => {
      requireFeaturesOf(broker.catalog.nodes, step.command);
      const { refusal } = draft.apply(step.command);
      if (refusal) throw refusal;
    });
    // Pause after each step, since one pattern can take milliseconds to compile.
    await pause();
  }
  if (count > 0) throw new ImportRefusal(listed, count);
  return mapInSlices(steps, ({ command }) => command);
}

/** What was checked can still fail, if the cluster has been changed since or is lost. The error says how far it got. */
export async function applyImport(
  commands: readonly Declaration[],
  change: (batch: DeclarationBatch) => Promise<unknown>,
): Promise<void> {
  for (let start = 0, end = 0; start < commands.length; start = end) {
    for (let weight = 0; weight < BATCH_WEIGHT && end < commands.length; end++) {
      weight += commands[end]?.kind === "bind" ? 1 : OTHER_WEIGHT;
    }
    try {
      await change({ kind: "batch", commands: commands.slice(start, end) });
    } catch (cause) {
      throw start > 0 ? new ImportInterrupted(cause as Error, start / commands.length) : cause;
    }
    await pause();
  }
}

/** The import failed after a part of it had been applied. */
export class ImportInterrupted extends Error {
  constructor(cause: Error, doneFraction: number) {
    const why = cause instanceof AmqpError ? cause.explanation : cause.message;
    super(`the import stopped at ${Math.floor(100 * doneFraction)}%, and can be repeated: ${why}`, { cause });
  }
}

/**
 * Moves two things to the end. A shovel starts at once, and would declare its queues before the import does, perhaps with
 * other arguments. And a vhost keeps its queues when `max-queues` is lowered, so an export may have more than that allows.
 */
async function inOrderOfApplying(steps: readonly ImportStep[]): Promise<ImportStep[]> {
  const queueCounts = new Map<string, number>();
  await forEachInSlices(steps, ({ command }) => {
    if (command.kind === "declare-queue") queueCounts.set(command.vhost, (queueCounts.get(command.vhost) ?? 0) + 1);
  });
  const comesLast = ({ command }: ImportStep): boolean =>
    command.kind === "put-shovel" ||
    (command.kind === "update-vhost" && limitOf(command, "max-queues") < (queueCounts.get(command.name) ?? 0));
  return (await filterInSlices(steps, (step) => !comesLast(step))).concat(await filterInSlices(steps, comesLast));
}
