import { assert } from "../../platform/assert.ts";
import type { Binding } from "../records.ts";
import type { Matcher } from "./matcher.ts";

const ONE_WORD = "*";
const ANY_WORDS = "#";

/** Stands for the pattern spelt by the words from the root to here. */
interface TrieNode {
  readonly word: string;
  readonly parent: TrieNode | undefined;
  // Most nodes need only one of these two, and an empty collection takes more memory than the node itself.
  children: Map<string, TrieNode> | undefined;
  bindings: Set<Binding> | undefined;
}

/**
 * A trie of patterns. A node is reached with all the places in the key at which its pattern can end, as the bits of one
 * number. So a match visits each node once at most, where backtracking would be exponential in the number of `#`.
 */
export class TopicMatcher implements Matcher {
  readonly #root = newNode("", undefined);

  add(binding: Binding): void {
    let node = this.#root;
    for (const word of wordsOf(binding.routingKey)) {
      node.children ??= new Map();
      const child = node.children.get(word) ?? newNode(word, node);
      node.children.set(word, child);
      node = child;
    }
    node.bindings ??= new Set();
    node.bindings.add(binding);
  }

  remove(binding: Binding): void {
    let node = this.#root;
    for (const word of wordsOf(binding.routingKey)) {
      const child = node.children?.get(word);
      assert(child !== undefined, "a binding's pattern is in the trie");
      node = child;
    }
    node.bindings?.delete(binding);
    while (node.parent !== undefined && !node.bindings?.size && !node.children?.size) {
      node.parent.children?.delete(node.word);
      node = node.parent;
    }
  }

  match(keys: ReadonlySet<string>): Binding[] {
    const ends = new Set<TrieNode>();
    for (const key of keys) this.#findEnds(wordsOf(key), ends);
    const matches: Binding[] = [];
    for (const node of ends) {
      for (const binding of node.bindings ?? []) matches.push(binding);
    }
    return matches;
  }

  /** Bit `i` is the place before word `i`. */
  #findEnds(words: readonly string[], ends: Set<TrieNode>): void {
    const before = new Map<string, bigint>();
    let end = 1n;
    for (const word of words) {
      before.set(word, (before.get(word) ?? 0n) | end);
      end <<= 1n;
    }
    const visit = (node: TrieNode, places: bigint): void => {
      if (places >= end) ends.add(node);
      const { children } = node;
      if (!children) return;
      const anyWords = children.get(ANY_WORDS);
      // All places from the lowest on.
      if (anyWords) visit(anyWords, (end << 1n) - (places & -places));
      const oneWord = children.get(ONE_WORD);
      if (oneWord && places !== end) visit(oneWord, (places & ~end) << 1n);
      for (const word of (children.size < before.size ? children : before).keys()) {
        const child = word === ANY_WORDS || word === ONE_WORD ? undefined : children.get(word);
        const taken = child && places & (before.get(word) ?? 0n);
        if (child && taken) visit(child, taken << 1n);
      }
    };
    visit(this.#root, 1n);
  }
}

function newNode(word: string, parent: TrieNode | undefined): TrieNode {
  return { word, parent, children: undefined, bindings: undefined };
}

/** A word may be empty, but the empty key has none. */
function wordsOf(key: string): string[] {
  return key === "" ? [] : key.split(".");
}
