/** With three edits, one key would already turn into another, as `ssl` into `tcp`. */
const TYPO_MAX_EDITS = 2;

/** The key that was probably meant by a misspelt or unfinished one. */
export function suggestKey(unknownKey: string, knownKeys: readonly string[]): string | undefined {
  const typed = unknownKey.toLowerCase();
  const [nearest] = knownKeys
    .map((key) => ({ key, edits: editDistance(typed, key) }))
    .filter(({ key, edits }) => edits <= TYPO_MAX_EDITS || key.startsWith(`${typed}.`))
    .sort((a, b) => a.edits - b.edits);
  return nearest?.key;
}

/** Levenshtein's distance, a row of its table at a time. */
function editDistance(from: string, to: string): number {
  let row = Array.from(to, (_, column) => column + 1);
  for (const [index, letter] of Array.from(from).entries()) {
    let diagonal = index;
    let left = index + 1;
    row = row.map((above, column) => {
      left = Math.min(above + 1, left + 1, diagonal + (letter === to[column] ? 0 : 1));
      diagonal = above;
      return left;
    });
  }
  return row.at(-1) ?? from.length;
}
