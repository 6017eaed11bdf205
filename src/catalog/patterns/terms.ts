// A term is a condition on the rest of a text. Reading a byte turns it into another, its derivative (Brzozowski, 1964).
// A lookahead is then just "and" or "and not", which is why this is not one of the RE2 family: they have none.

import { ANY_BYTE, type Anchor, PatternError, type Syntax, WORD } from "./syntax.ts";

// Work is counted in steps and not in time, so that every node refuses the same patterns.
const MAX_STEPS = 400_000;
const STEPS_PER_TERM = 12;
const MAX_TERM_DEPTH = 200;

/** Stands for the byte before the first, and for the one after the last. */
export const EDGE = 256;

type Shape =
  | { readonly kind: "byte"; readonly set: bigint; readonly next: Term }
  | { readonly kind: "anchor"; readonly anchor: Anchor }
  | { readonly kind: "all" | "any"; readonly parts: readonly Term[] }
  | { readonly kind: "not"; readonly part: Term }
  | { readonly kind: "loop"; body: Term };

export type Term = Shape & { readonly id: number; readonly depth: number };

export const ALWAYS: Term = { kind: "all", parts: [], id: 0, depth: 0 };
export const NEVER: Term = { kind: "any", parts: [], id: 1, depth: 0 };

export function isWordByte(byte: number): boolean {
  return has(WORD, byte);
}

function has(set: bigint, byte: number): boolean {
  return ((set >> BigInt(byte)) & 1n) === 1n;
}

/** The terms of one pattern. Equal ones are the same object, which is what makes their number finite. */
export class TermTable {
  /** The sets of bytes in the pattern. Two bytes that belong to exactly the same sets are alike to it. */
  readonly sets = new Set<bigint>();
  seesWords = false;
  readonly #byKey = new Map<string, Term>();
  readonly #built = new Map<Syntax, Map<string, Term>>();
  readonly #derived = new Map<number, Term>();
  #steps = 0;

  /** Holds if `syntax` matches anywhere. */
  search(syntax: Syntax): Term {
    const skip: Syntax = {
      kind: "repeat",
      body: { kind: "byte", set: ANY_BYTE },
      min: 0,
      max: Number.POSITIVE_INFINITY,
    };
    const found = this.#build(syntax, ALWAYS, ALWAYS);
    return isAnchored(syntax) ? found : this.#build(skip, found, found);
  }

  /** What must hold after `byte`. After the edge, that is `ALWAYS` or `NEVER`. */
  derive(term: Term, previous: number, byte: number): Term {
    this.#spend(1);
    if (term.kind === "byte") return byte !== EDGE && has(term.set, byte) ? term.next : NEVER;
    const key = (term.id * (EDGE + 1) + previous) * (EDGE + 1) + byte;
    const derived = this.#derived.get(key) ?? this.#deriveAfresh(term, previous, byte);
    this.#derived.set(key, derived);
    return derived;
  }

  #deriveAfresh(term: Exclude<Term, { kind: "byte" }>, previous: number, byte: number): Term {
    const derive = (part: Term): Term => this.derive(part, previous, byte);
    switch (term.kind) {
      case "anchor":
        return holds(term.anchor, previous, byte) ? ALWAYS : NEVER;
      case "loop":
        return derive(term.body);
      case "not":
        return this.#not(derive(term.part));
      default:
        return this.#join(term.kind, term.parts.map(derive));
    }
  }

  /** The term for `syntax` and then `ifEmpty` if that matched no byte, or else `ifTaken`. This keeps a repeat from looping on an empty match. */
  #build(syntax: Syntax, ifEmpty: Term, ifTaken: Term): Term {
    this.#spend(1);
    const known = this.#built.get(syntax) ?? new Map<string, Term>();
    const key = `${ifEmpty.id} ${ifTaken.id}`;
    const term = known.get(key) ?? this.#buildAfresh(syntax, ifEmpty, ifTaken);
    this.#built.set(syntax, known.set(key, term));
    return term;
  }

  #buildAfresh(syntax: Syntax, ifEmpty: Term, ifTaken: Term): Term {
    switch (syntax.kind) {
      case "byte":
        this.sets.add(syntax.set);
        return this.#intern(`byte ${syntax.set.toString(32)} ${ifTaken.id}`, 0, { ...syntax, next: ifTaken });
      case "anchor":
        this.seesWords ||= syntax.anchor.endsWith("boundary");
        return this.#join("all", [this.#intern(syntax.anchor, 0, syntax), ifEmpty]);
      case "lookahead": {
        const ahead = this.#build(syntax.body, ALWAYS, ALWAYS);
        return this.#join("all", [syntax.isNegative ? this.#not(ahead) : ahead, ifEmpty]);
      }
      case "choice": {
        const ways = syntax.parts.map((part) => this.#build(part, ifEmpty, ifTaken));
        return this.#join("any", ways);
      }
      case "sequence":
        return this.#chain(syntax.parts, ifEmpty, ifTaken);
      case "repeat":
        return this.#repeat(syntax, ifEmpty, ifTaken);
    }
  }

  #chain(parts: readonly Syntax[], ifEmpty: Term, ifTaken: Term): Term {
    let [empty, taken] = [ifEmpty, ifTaken];
    for (const part of parts.toReversed()) {
      [empty, taken] = [this.#build(part, empty, taken), this.#build(part, taken, taken)];
    }
    return empty;
  }

  #repeat({ body, min, max }: Extract<Syntax, { kind: "repeat" }>, ifEmpty: Term, ifTaken: Term): Term {
    let again = NEVER;
    if (max === Number.POSITIVE_INFINITY) {
      const loop = this.#intern(`loop ${this.#byKey.size}`, 0, { kind: "loop", body: NEVER });
      again = this.#build(body, NEVER, loop);
      Object.assign(loop, { body: this.#join("any", [again, ifTaken]) });
    } else {
      for (let count = min; count < max; count++) again = this.#build(body, NEVER, this.#join("any", [again, ifTaken]));
    }
    return this.#chain(Array(min).fill(body), this.#join("any", [again, ifEmpty]), this.#join("any", [again, ifTaken]));
  }

  #join(kind: "all" | "any", given: readonly Term[]): Term {
    const [neutral, decisive] = kind === "all" ? [ALWAYS, NEVER] : [NEVER, ALWAYS];
    const distinct = new Set<Term>();
    for (const term of given) {
      if (term === decisive) return decisive;
      for (const part of term.kind === kind ? term.parts : [term]) distinct.add(part);
      if (term.kind === kind) this.#spend(term.parts.length);
    }
    const parts = [...distinct].sort((a, b) => a.id - b.id);
    if (parts.length < 2) return parts[0] ?? neutral;
    const depth = 1 + parts.reduce((deepest, part) => Math.max(deepest, part.depth), 0);
    return this.#intern(`${kind} ${parts.map(({ id }) => id).join()}`, depth, { kind, parts });
  }

  #not(part: Term): Term {
    if (part === ALWAYS || part === NEVER) return part === ALWAYS ? NEVER : ALWAYS;
    return this.#intern(`not ${part.id}`, part.depth + 1, { kind: "not", part });
  }

  #intern(key: string, depth: number, shape: Shape): Term {
    this.#spend(depth > MAX_TERM_DEPTH ? Number.POSITIVE_INFINITY : STEPS_PER_TERM);
    const term = this.#byKey.get(key) ?? { id: NEVER.id + 1 + this.#byKey.size, depth, ...shape };
    this.#byKey.set(key, term);
    return term;
  }

  #spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) throw new PatternError("it is too complex to be matched in one pass");
  }
}

function holds(anchor: Anchor, previous: number, byte: number): boolean {
  if (anchor === "start") return previous === EDGE;
  if (anchor === "end") return byte === EDGE;
  return (isWordByte(previous) !== isWordByte(byte)) === (anchor === "boundary");
}

function isAnchored(syntax: Syntax | undefined): boolean {
  if (syntax?.kind === "choice") return syntax.parts.every(isAnchored);
  if (syntax?.kind === "sequence") return isAnchored(syntax.parts[0]);
  return syntax?.kind === "anchor" && syntax.anchor === "start";
}
