import { stringifyExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { escapeControls, printLines, tell } from "../terminal.ts";

/** What a command has to say, in each of its formats. */
export interface CommandOutput {
  /** Undefined, with no lines, if the command has written something else to stdout. */
  readonly json: unknown;
  readonly lines: readonly string[];
  /** Told on stderr after the output, in either format. */
  readonly note?: string;
  /** Set if the work stopped halfway. The output shows how far it got, and the command then fails with this. */
  readonly failure?: string;
}

export type OutputForm = "table" | "json";

type Cell = string | number | null | readonly string[];

/** Aligned columns under their names, which are those of the JSON. An empty cell is a dash, so that awk can count. */
export function table<Column extends string>(
  rows: readonly Readonly<Record<NoInfer<Column>, Cell>>[],
  columns: readonly Column[],
): string[] {
  const cells = [
    columns,
    ...rows.map((row) => columns.map((column) => escapeControls(String(row[column] ?? "")) || "-")),
  ];
  const widths = columns.map((_, i) => cells.reduce((widest, row) => Math.max(widest, row[i]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** For a change that has nothing to show but that it is complete. */
export function done(sentence: string): CommandOutput {
  return { json: { status: "ok" }, lines: [sentence] };
}

export async function print({ json, lines, note, failure }: CommandOutput, formatter: OutputForm): Promise<void> {
  if (json !== undefined) await printLines(formatter === "json" ? stringifyExactly(json, 2).split("\n") : lines);
  if (note !== undefined) tell(note);
  if (failure !== undefined) throw new OperatorError(failure);
}
