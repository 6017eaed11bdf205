import { setImmediate as nextTurn } from "node:timers/promises";

/** The rows that are made, sent or read in one turn of the event loop: a few milliseconds' worth. */
export const SLICE_ROWS = 250;

/** Lets clients be served between one slice and the next. */
export async function* slicesOf<Item>(items: readonly Item[]): AsyncGenerator<Item[]> {
  for (let at = 0; at < items.length; at += SLICE_ROWS) {
    if (at > 0) await nextTurn();
    yield items.slice(at, at + SLICE_ROWS);
  }
}

export async function mapInSlices<Item, Row>(items: readonly Item[], rowOf: (item: Item) => Row): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const slice of slicesOf(items)) rows.push(...slice.map((item) => rowOf(item)));
  return rows;
}
