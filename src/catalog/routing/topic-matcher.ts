import { assert } from "../../platform/assert.ts";
import type { Binding } from "../records.ts";
import type { Matcher } from "./matcher.ts";

const ONE_WORD = "*";
const ANY_WORDS = "#";

/** Stands for the pattern spelt by the words from the root to here. */
interface TrieNode {
  readonly word: string;
  readonly parent: TrieNode | undefined;
  readonly children: Map<string, TrieNode>;
  readonly bindings: Set<Binding>;
}

/**
 * A trie of patterns, run as a nondeterministic automaton: all the nodes that a key's words so far can reach advance
 * together. That bounds a match by words × nodes, where backtracking would be exponential in the number of `#`.
 */
export class TopicMatcher implements Matcher {
  readonly #root = newNode("", undefined);

  add(binding: Binding): void {
    let node = this.#root;
    for (const word of stepsOf(binding)) {
      const child = node.children.get(word) ?? newNode(word, node);
      node.children.set(word, child);
      node = child;
    }
    node.bindings.add(binding);
  }

  remove(binding: Binding): void {
    let node = this.#root;
    for (const word of stepsOf(binding)) {
      const child = node.children.get(word);
      assert(child !== undefined, "a binding's pattern is in the trie");
      node = child;
    }
    node.bindings.delete(binding);
    while (node.parent !== undefined && node.bindings.size === 0 && node.children.size === 0) {
      node.parent.children.delete(node.word);
      node = node.parent;
    }
  }

  match(keys: ReadonlySet<string>): Binding[] {
    const ends = new Set<TrieNode>();
    for (const key of keys) {
      for (const node of this.#reachedBy(key)) ends.add(node);
    }
    const matches: Binding[] = [];
    for (const node of ends) {
      for (const binding of node.bindings) matches.push(binding);
    }
    return matches;
  }

  #reachedBy(key: string): Set<TrieNode> {
    let reached = new Set<TrieNode>();
    enter(reached, this.#root);
    for (const word of wordsOf(key)) {
      const next = new Set<TrieNode>();
      for (const node of reached) {
        if (node.word === ANY_WORDS) enter(next, node);
        enter(next, node.children.get(word));
        enter(next, node.children.get(ONE_WORD));
      }
      reached = next;
      if (reached.size === 0) break;
    }
    return reached;
  }
}

/** Reaching a node reaches each `#` that follows it, since those may stand for no word. */
function enter(reached: Set<TrieNode>, first: TrieNode | undefined): void {
  for (let node = first; node !== undefined && !reached.has(node); node = node.children.get(ANY_WORDS)) {
    reached.add(node);
  }
}

function newNode(word: string, parent: TrieNode | undefined): TrieNode {
  return { word, parent, children: new Map(), bindings: new Set() };
}

/** A run of `#` matches what one does. */
function stepsOf({ routingKey }: Binding): string[] {
  return wordsOf(routingKey).filter((word, i, words) => word !== ANY_WORDS || words[i - 1] !== ANY_WORDS);
}

/** A word may be empty, but the empty key has none. */
function wordsOf(key: string): string[] {
  return key === "" ? [] : key.split(".");
}
