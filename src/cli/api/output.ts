import { stringifyExactly } from "../../amqp/exact-json.ts";
import { escapeControls, printLines } from "../terminal.ts";

/** What a command has to say, in each of its formats. */
export interface CommandOutput {
  readonly json: unknown;
  readonly lines: readonly string[];
}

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

export function print({ json, lines }: CommandOutput, formatter: "table" | "json"): Promise<void> {
  return printLines(formatter === "json" ? stringifyExactly(json, 2).split("\n") : lines);
}
