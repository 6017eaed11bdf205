import { distance } from "fastest-levenshtein";

/** With three edits, one key would already turn into another, as `ssl` into `tcp`. */
const TYPO_MAX_EDITS = 2;

/** The key that was probably meant by a misspelt or unfinished one. */
export function suggestKey(unknownKey: string, knownKeys: readonly string[]): string | undefined {
  const typed = unknownKey.toLowerCase();
  const [nearest] = knownKeys
    .map((key) => ({ key, edits: distance(typed, key) }))
    .filter(({ key, edits }) => edits <= TYPO_MAX_EDITS || key.startsWith(`${typed}.`))
    .sort((a, b) => a.edits - b.edits);
  return nearest?.key;
}
