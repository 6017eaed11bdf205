// Reads the part of PCRE that an automaton can run. As in RabbitMQ, a pattern is matched against bytes.

const MAX_GROUP_DEPTH = 32;
const MAX_REPEAT = 1000;

/** Why a pattern cannot be used. */
export class PatternError extends Error {}

export type Anchor = "start" | "end" | "boundary" | "no-boundary";

/** A set of bytes is a mask of 256 bits. */
export type Syntax =
  | { readonly kind: "byte"; readonly set: bigint }
  | { readonly kind: "anchor"; readonly anchor: Anchor }
  | { readonly kind: "sequence" | "choice"; readonly parts: readonly Syntax[] }
  | { readonly kind: "lookahead"; readonly body: Syntax; readonly isNegative: boolean }
  | { readonly kind: "repeat"; readonly body: Syntax; readonly min: number; readonly max: number };

const range = (first: number, last: number): bigint => (1n << BigInt(last + 1)) - (1n << BigInt(first));
const only = (byte: number): bigint => range(byte, byte);
export const ANY_BYTE: bigint = range(0, 255);
const not = (set: bigint): bigint => ANY_BYTE ^ set;
/** `ends` has the first and the last character of each range. */
const ranges = (...ends: string[]): bigint =>
  ends.reduce((set, pair) => set | range(pair.charCodeAt(0), pair.charCodeAt(1)), 0n);

const [DIGIT, UPPER, LOWER, SPACE] = [ranges("09"), ranges("AZ"), ranges("az"), ranges("\t\r", "  ")];
const CASE_DISTANCE = 32n;
export const WORD: bigint = DIGIT | UPPER | LOWER | ranges("__");

const SHORTHANDS = new Map(Object.entries({ d: DIGIT, D: not(DIGIT), w: WORD, W: not(WORD), s: SPACE, S: not(SPACE) }));
const CONTROLS = new Map(Object.entries({ t: 9, n: 10, f: 12, r: 13 }));
const NAMED_CLASSES = new Map(
  Object.entries({
    alnum: DIGIT | UPPER | LOWER,
    alpha: UPPER | LOWER,
    digit: DIGIT,
    lower: LOWER,
    punct: ranges("!/", ":@", "[`", "{~"),
    space: SPACE,
    upper: UPPER,
    word: WORD,
    xdigit: ranges("09", "AF", "af"),
  }),
);
const ANCHORS: readonly (readonly [RegExp, Anchor])[] = [
  [/\^|\\A/y, "start"],
  [/\$|\\[zZ]/y, "end"],
  [/\\b/y, "boundary"],
  [/\\B/y, "no-boundary"],
];
const UNSUPPORTED: readonly (readonly [RegExp, string])[] = [
  [/\\[1-9gk]|\(\?P=/y, "a back reference"],
  [/\(\?<[=!]/y, "a lookbehind"],
  [/\(\?>/y, "an atomic group"],
  [/\(\?\(/y, "a conditional group"],
  [/\(\?(?:R|\d|&|P>)/y, "recursion"],
  [/\\[pP]/y, "a Unicode property"],
];

export function parse(source: string): Syntax {
  return new Parser(Buffer.from(source).toString("latin1")).whole();
}

class Parser {
  readonly #text: string;
  /** Parts that are spelt alike are one object, so that the automaton has their states once. */
  readonly #spelt = new Map<string, Syntax>();
  #at = 0;
  #ignoresCase = false;

  constructor(text: string) {
    this.#text = text;
  }

  whole(): Syntax {
    const syntax = this.#choice(0);
    if (this.#at < this.#text.length) throw new PatternError("a ) has no (");
    return syntax;
  }

  #choice(depth: number): Syntax {
    if (depth > MAX_GROUP_DEPTH) throw new PatternError(`groups are nested more than ${MAX_GROUP_DEPTH} deep`);
    const parts = [this.#sequence(depth)];
    while (this.#take(/\|/y)) parts.push(this.#sequence(depth));
    return { kind: "choice", parts };
  }

  #sequence(depth: number): Syntax {
    const parts: Syntax[] = [];
    while (!this.#take(/(?=[|)]|$)/y)) {
      const flag = this.#take(/\(\?(-?)i\)/y);
      if (flag) this.#ignoresCase = flag[1] === "";
      else parts.push(this.#piece(depth));
    }
    return { kind: "sequence", parts };
  }

  #piece(depth: number): Syntax {
    const start = this.#at;
    const piece = this.#repeated(this.#atom(depth));
    const spelling = `${this.#ignoresCase} ${this.#text.slice(start, this.#at)}`;
    if (!this.#spelt.has(spelling)) this.#spelt.set(spelling, piece);
    return this.#spelt.get(spelling) as Syntax;
  }

  /** Whether a repeat is lazy does not change whether the pattern matches. */
  #repeated(body: Syntax): Syntax {
    const found = this.#take(/(?:([*+?])|\{(\d+)(?:,(\d*))?\})([?+]?)/y);
    if (!found) return body;
    const [, sign, least = sign === "+" ? "1" : "0", most = sign ? (sign === "?" ? "1" : "") : least, manner] = found;
    if (manner === "+") throw unsupported("a possessive quantifier");
    if (Math.max(Number(least), Number(most)) > MAX_REPEAT) throw unsupported(`a count above ${MAX_REPEAT}`);
    const [min, max] = [Number(least), most === "" ? Number.POSITIVE_INFINITY : Number(most)];
    if (min > max) throw new PatternError("the counts in { } are out of order");
    return { kind: "repeat", body, min, max };
  }

  #atom(depth: number): Syntax {
    for (const [spelling, feature] of UNSUPPORTED) if (this.#take(spelling)) throw unsupported(feature);
    for (const [spelling, anchor] of ANCHORS) if (this.#take(spelling)) return { kind: "anchor", anchor };
    if (this.#take(/[*+?]/y)) throw new PatternError("a quantifier has nothing to repeat; .* stands for any text");
    if (this.#take(/\(/y)) return this.#group(depth + 1);
    if (this.#take(/\./y)) return { kind: "byte", set: not(ranges("\n\n")) };
    return { kind: "byte", set: this.#take(/\[/y) ? this.#class() : this.#cased(this.#named() ?? only(this.#byte())) };
  }

  #group(depth: number): Syntax {
    const ignoredCase = this.#ignoresCase;
    const opening = this.#take(/\?(?:[=!]|i?:|P?<\w+>)/y)?.[0];
    if (!opening && this.#take(/\?/y)) throw unsupported(`the group (?${this.#text.charAt(this.#at)}`);
    this.#ignoresCase ||= opening === "?i:";
    const body = this.#choice(depth);
    if (!this.#take(/\)/y)) throw new PatternError("a ( has no )");
    this.#ignoresCase = ignoredCase;
    return opening === "?=" || opening === "?!" ? { kind: "lookahead", body, isNegative: opening === "?!" } : body;
  }

  #class(): bigint {
    const isNegative = this.#take(/\^/y);
    let set = 0n;
    do {
      if (this.#at === this.#text.length) throw new PatternError("a [ has no ]");
      set |= this.#named() ?? this.#range();
    } while (!this.#take(/]/y));
    return isNegative ? not(this.#cased(set)) : this.#cased(set);
  }

  #range(): bigint {
    const first = this.#byte();
    const last = this.#take(/-(?!]|\\[dws]|$)/iy) ? this.#byte() : first;
    if (first > last) throw new PatternError("a range in [ ] is out of order");
    return range(first, last);
  }

  #named(): bigint | undefined {
    const [spelling, letter, name] = this.#take(/\\([dws])|\[:(\^?\w+):]/iy) ?? [];
    if (spelling === undefined) return undefined;
    const set = letter ? SHORTHANDS.get(letter) : NAMED_CLASSES.get(name as string);
    if (set === undefined) throw unsupported(`the class ${spelling}`);
    return set;
  }

  #byte(): number {
    const [, hex, letter, plain] = this.#take(/\\x([\da-f]{2})|\\([a-z\d])|(\\.|[^\\])/isy) ?? [];
    if (plain) return plain.charCodeAt(plain.length - 1);
    if (hex) return Number.parseInt(hex, 16);
    if (!letter) throw new PatternError("it ends with a backslash");
    const control = CONTROLS.get(letter);
    if (control === undefined) throw unsupported(`the escape \\${letter}`);
    return control;
  }

  #cased(set: bigint): bigint {
    return this.#ignoresCase ? set | ((set & UPPER) << CASE_DISTANCE) | ((set & LOWER) >> CASE_DISTANCE) : set;
  }

  #take(sticky: RegExp): RegExpExecArray | null {
    sticky.lastIndex = this.#at;
    const found = sticky.exec(this.#text);
    if (found) this.#at = sticky.lastIndex;
    return found;
  }
}

function unsupported(feature: string): PatternError {
  return new PatternError(`${feature} is not supported`);
}
