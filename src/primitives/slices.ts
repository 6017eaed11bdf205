// Work that grows with the number of objects, done so that clients are served in between.
import { setImmediate as nextTurn } from "node:timers/promises";

/** The rows that are made, sent or read at once: a few milliseconds' worth at most. */
export const SLICE_ROWS = 250;
/**
 * Slices follow each other for this long without a pause. Otherwise a long list would wait for a busy event loop after
 * each.
 */
const TURN_MS = 2;

let turnBeganMs = 0;

/** Lets the event loop turn, if it has not for a while. */
export async function pause(): Promise<void> {
  if (performance.now() - turnBeganMs < TURN_MS) return;
  await nextTurn();
  turnBeganMs = performance.now();
}

/** A map or a set may change meanwhile: what is added to it is reached, and what is deleted is not. */
export async function* slicesOf<Item>(items: Iterable<Item>): AsyncGenerator<Item[]> {
  let slice: Item[] = [];
  for (const item of items) {
    if (slice.push(item) < SLICE_ROWS) continue;
    yield slice;
    slice = [];
    await pause();
  }
  if (slice.length > 0) yield slice;
}

export async function forEachInSlices<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  for await (const slice of slicesOf(items)) for (const item of slice) visit(item);
}

export async function mapInSlices<Item, Row>(items: Iterable<Item>, rowOf: (item: Item) => Row): Promise<Row[]> {
  const rows: Row[] = [];
  await forEachInSlices(items, (item) => rows.push(rowOf(item)));
  return rows;
}

export async function filterInSlices<Item>(items: Iterable<Item>, isKept: (item: Item) => boolean): Promise<Item[]> {
  const kept: Item[] = [];
  await forEachInSlices(items, (item) => isKept(item) && kept.push(item));
  return kept;
}

/** A merge sort, which keeps equals in their order. */
export async function sortInSlices<Item>(
  items: readonly Item[],
  compare: (a: Item, b: Item) => number,
): Promise<Item[]> {
  await pause();
  if (items.length <= SLICE_ROWS) return items.toSorted(compare);
  const left = await sortInSlices(items.slice(0, items.length >> 1), compare);
  const right = await sortInSlices(items.slice(left.length), compare);
  if (compare(left.at(-1) as Item, right[0] as Item) <= 0) return left.concat(right);
  const merged: Item[] = [];
  for (let l = 0, r = 0; merged.length < items.length; ) {
    const isLeft = r === right.length || (l < left.length && compare(left[l] as Item, right[r] as Item) <= 0);
    if (merged.push((isLeft ? left[l++] : right[r++]) as Item) % SLICE_ROWS === 0) await pause();
  }
  return merged;
}

/**
 * Like `flatMap`, but it works only as its result is iterated, so a caller that iterates in slices slices this work
 * too.
 */
export function* flatMapLazily<Item, Part>(
  items: Iterable<Item>,
  partsOf: (item: Item) => Iterable<Part>,
): Generator<Part> {
  for (const item of items) yield* partsOf(item);
}

export function* mapLazily<Item, Row>(items: Iterable<Item>, rowOf: (item: Item) => Row): Generator<Row> {
  for (const item of items) yield rowOf(item);
}
