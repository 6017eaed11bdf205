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

/** A trie of patterns. A match visits each node once at most, however many `#` they have. */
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

  match(keys: readonly string[]): Binding[] {
    const ends: TrieNode[] = [];
    for (const key of keys) follow(this.#root, key, key === "" ? 1 : 0, ends);
    const matches: Binding[] = [];
    for (const node of keys.length > 1 ? new Set(ends) : ends) {
      if (node.bindings) for (const binding of node.bindings) matches.push(binding);
    }
    return matches;
  }
}

/**
 * Adds the nodes whose patterns match all of `key`, from a node whose pattern has no `#` and has taken the words before
 * character `at`. With no word left, that is beyond the key's length. A word is cut out only if a pattern needs it.
 */
function follow(node: TrieNode, key: string, at: number, ends: TrieNode[]): void {
  const { children } = node;
  const isAtEnd = at > key.length;
  if (isAtEnd) ends.push(node);
  if (!children) return;
  const anyWords = children.get(ANY_WORDS);
  if (anyWords?.children) followAnyWords(anyWords, isAtEnd ? [] : key.slice(at).split("."), ends);
  else if (anyWords) ends.push(anyWords);
  if (isAtEnd || (anyWords && children.size === 1)) return;
  const dotAt = key.indexOf(".", at);
  const wordEnd = dotAt === -1 ? key.length : dotAt;
  const word = key.slice(at, wordEnd);
  const oneWord = children.get(ONE_WORD);
  const literal = word === ANY_WORDS || word === ONE_WORD ? undefined : children.get(word);
  if (oneWord) follow(oneWord, key, wordEnd + 1, ends);
  if (literal) follow(literal, key, wordEnd + 1, ends);
}

/**
 * The same from a `#`, which may take any number of `words`. A node is reached with all the places at which its pattern
 * can end, where bit `i` is the place before word `i`. So each node is visited once, and nothing backtracks.
 */
function followAnyWords(start: TrieNode, words: readonly string[], ends: TrieNode[]): void {
  const before = new Map<string, bigint>();
  let end = 1n;
  for (const word of words) {
    before.set(word, (before.get(word) ?? 0n) | end);
    end <<= 1n;
  }
  const fromLowestOn = (places: bigint): bigint => (end << 1n) - (places & -places);
  const visit = (node: TrieNode, places: bigint): void => {
    if (places >= end) ends.push(node);
    const { children } = node;
    if (!children) return;
    const anyWords = children.get(ANY_WORDS);
    if (anyWords) visit(anyWords, fromLowestOn(places));
    const oneWord = children.get(ONE_WORD);
    if (oneWord && places !== end) visit(oneWord, (places & ~end) << 1n);
    for (const word of (children.size < before.size ? children : before).keys()) {
      const child = word === ANY_WORDS || word === ONE_WORD ? undefined : children.get(word);
      const taken = child && places & (before.get(word) ?? 0n);
      if (child && taken) visit(child, taken << 1n);
    }
  };
  visit(start, fromLowestOn(1n));
}

function newNode(word: string, parent: TrieNode | undefined): TrieNode {
  return { word, parent, children: undefined, bindings: undefined };
}

/** A word may be empty, but the empty key has none. */
function wordsOf(key: string): string[] {
  return key === "" ? [] : key.split(".");
}
