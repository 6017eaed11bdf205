import { slicesOf } from "../../primitives/slices.ts";
import { type FlowConnection, MAX_LISTED } from "./body.ts";

/** Two ranks are compared by their first figure that differs, and the greater comes first. */
export type Rank = readonly number[];

export function compareRanks(a: Rank, b: Rank): number {
  const at = a.findIndex((figure, i) => figure !== b[i]);
  return at < 0 ? 0 : (b[at] ?? 0) - (a[at] ?? 0);
}

/** The first few by rank, in one pass. Of equals, the earlier wins, so the choice holds still from one look to the next. */
export function topRanked<T>(items: Iterable<T>, rankOf: (item: T) => Rank, count: number = MAX_LISTED): T[] {
  const best: { item: T; rank: Rank }[] = [];
  for (const item of items) {
    const rank = rankOf(item);
    const last = best[count - 1];
    if (last && compareRanks(last.rank, rank) <= 0) continue;
    const at = best.findLastIndex((other) => compareRanks(other.rank, rank) <= 0) + 1;
    best.splice(at, 0, { item, rank });
    if (best.length > count) best.pop();
  }
  return best.map(({ item }) => item);
}

export async function topRankedInSlices<T>(items: Iterable<T>, rankOf: (item: T) => Rank): Promise<T[]> {
  let best: T[] = [];
  for await (const slice of slicesOf(items)) best = topRanked([...best, ...slice], rankOf);
  return best;
}

/** The connections that findings name come first, then the others that are held, then the busiest. */
export function topConnections(
  all: readonly FlowConnection[],
  heldGroups: readonly { readonly first: FlowConnection }[],
): Promise<FlowConnection[]> {
  const named = new Set(heldGroups.map(({ first }) => first.name));
  return topRankedInSlices(all, ({ name, hold, publish_rate }) => [
    Number(named.has(name)),
    Number(hold !== null),
    hold ? 0 : publish_rate,
  ]);
}
