import { AmqpError } from "../../amqp/errors.ts";
import { ANY_BYTE, PatternError, parse, WORD } from "./syntax.ts";
import { ALWAYS, EDGE, isWordByte, NEVER, type Term, TermTable } from "./terms.ts";

const MAX_SOURCE_BYTES = 8192;
const SHOWN_SOURCE_LENGTH = 60;
const [MATCHED, FAILED, START] = [0, 1, 2];
const [WORD_BYTE, OTHER_BYTE] = [0x61, 0x20];

const inUse = new Map<string, WeakRef<NamePattern>>();
const collected = new FinalizationRegistry<string>((source) => inUse.get(source)?.deref() ?? inUse.delete(source));

/**
 * A regular expression as a deterministic automaton, built whole when the pattern is accepted. However it is written,
 * a match costs one look into a table for each byte.
 */
export class NamePattern {
  /** The table's column for each byte, and for the end of the text. */
  readonly #columns: Uint16Array;
  readonly #width: number;
  readonly #table: Uint32Array;

  /** Refuses with an `AmqpError`. Many users have the same patterns, and share them. */
  static of(source: string): NamePattern {
    const known = inUse.get(source)?.deref();
    if (known) return known;
    try {
      const pattern = new NamePattern(source);
      inUse.set(source, new WeakRef(pattern));
      collected.register(pattern, source);
      return pattern;
    } catch (error) {
      if (!(error instanceof PatternError)) throw error;
      const shown = source.length > SHOWN_SOURCE_LENGTH ? `${source.slice(0, SHOWN_SOURCE_LENGTH)}...` : source;
      throw new AmqpError("PRECONDITION_FAILED", `invalid pattern '${shown}': ${error.message}`);
    }
  }

  private constructor(source: string) {
    if (Buffer.byteLength(source) > MAX_SOURCE_BYTES) {
      throw new PatternError(`it is longer than ${MAX_SOURCE_BYTES} bytes`);
    }
    const terms = new TermTable();
    const start = terms.search(parse(source));
    const kinds = kindsOfBytes([...terms.sets, WORD]);
    const samples = [...new Set(kinds)];
    this.#columns = Uint16Array.from(kinds, (sample) => samples.indexOf(sample));
    this.#width = samples.length;
    this.#table = tabulate(terms, start, samples);
  }

  /** Whether it matches anywhere in `text`. */
  test(text: string): boolean {
    const bytes = Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString("latin1");
    let state = START;
    for (let at = 0; state >= START; at++) {
      const column = this.#columns[at < bytes.length ? bytes.charCodeAt(at) : EDGE] as number;
      state = this.#table[(state - START) * this.#width + column] as number;
    }
    return state === MATCHED;
  }
}

/** Maps each byte to the lowest byte that the pattern treats alike. `EDGE` is alike with no other. */
function kindsOfBytes(sets: readonly bigint[]): number[] {
  let kinds = [ANY_BYTE];
  for (const set of sets) kinds = kinds.flatMap((kind) => [kind & set, kind & ~set]).filter((kind) => kind !== 0n);
  const firsts = Array<number>(EDGE + 1).fill(EDGE);
  for (const kind of kinds) {
    const bits = kind.toString(2);
    const first = bits.length - 1 - bits.lastIndexOf("1");
    for (let at = bits.indexOf("1"); at !== -1; at = bits.indexOf("1", at + 1)) firsts[bits.length - 1 - at] = first;
  }
  return firsts;
}

/** A state of the automaton is a term, together with what anchors need to know of the byte before. */
function tabulate(terms: TermTable, start: Term, samples: readonly number[]): Uint32Array {
  const states: [term: Term, previous: number][] = [[start, EDGE]];
  const numbers = new Map<number, number>();
  const numberOf = (term: Term, byte: number): number => {
    if (term === ALWAYS || term === NEVER) return term === ALWAYS ? MATCHED : FAILED;
    const previous = terms.seesWords && isWordByte(byte) ? WORD_BYTE : OTHER_BYTE;
    const key = term.id * EDGE + previous;
    if (!numbers.has(key)) numbers.set(key, START + states.push([term, previous]) - 1);
    return numbers.get(key) as number;
  };
  const table: number[] = [];
  // Iterating an array reaches what is added meanwhile.
  for (const [term, previous] of states) {
    for (const byte of samples) table.push(numberOf(terms.derive(term, previous, byte), byte));
  }
  return Uint32Array.from(table);
}
