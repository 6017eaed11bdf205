import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { sum } from "../../primitives/sum.ts";
import { KEYS } from "../deduplication/key-section.ts";
import { DELAYS } from "../delays/delay-section.ts";
import { MODIFICATIONS } from "../modifications/modification-section.ts";
import type { QueueCommand } from "./commands.ts";
import type { LiveIds, SectionKind, StateSection } from "./section.ts";

/** In the order of their tags. */
const KINDS: readonly SectionKind[] = [DELAYS, KEYS, MODIFICATIONS];
const END_TAG = 0;

/** The parts of a queue's state that belong to features. A queue has only those that its commands have needed. */
export class Sections {
  #byKind: Map<SectionKind, StateSection> | undefined;

  static decode(input: Decoder): Sections {
    const sections = new Sections();
    for (let tag = input.integer(); tag !== END_TAG; tag = input.integer()) {
      const kind = KINDS.find((candidate) => candidate.tag === tag);
      if (!kind) throw new RangeError(`unknown section ${tag} in a queue's state`);
      sections.#add(kind).decode(input);
    }
    return sections;
  }

  get isEmpty(): boolean {
    return !this.#byKind || [...this.#byKind.values()].every(({ isEmpty }) => isEmpty);
  }

  /** Roughly. */
  get checkpointBytes(): number {
    return this.#byKind ? sum(this.#byKind.values(), (section) => section.checkpointBytes) : 0;
  }

  get<S extends StateSection>(kind: SectionKind<S>): S | undefined {
    return this.#byKind?.get(kind) as S | undefined;
  }

  apply(command: QueueCommand, live: LiveIds): void {
    for (const kind of KINDS) {
      const section = this.get(kind) ?? (kind.isNeededBy(command) ? this.#add(kind) : undefined);
      section?.apply(command, live);
    }
  }

  remove(from: number, to: number): void {
    if (this.#byKind) for (const section of this.#byKind.values()) section.remove(from, to);
  }

  encode(out: Encoder): void {
    for (const kind of KINDS) {
      const section = this.get(kind);
      if (section && !section.isEmpty) section.encode(out.integer(kind.tag));
    }
    out.integer(END_TAG);
  }

  #add(kind: SectionKind): StateSection {
    const section = kind.create();
    this.#byKind ??= new Map();
    this.#byKind.set(kind, section);
    return section;
  }
}
