import type { Image, Reach } from "../queue/state.ts";
import type { Payload } from "./group-records.ts";
import type { Replayed } from "./group-store.ts";
import type { Inventory } from "./inventory.ts";

/** One unbroken time in which a member takes proposals. A term has a second if a hand-over fails. */
export interface Office {
  readonly term: number;
  readonly number: number;
}

/** What a group replicates. */
export interface Machine extends Replayed {
  readonly snapshotBytes: number;
  readonly reach: Reach;
  snapshot(reach?: Reach): Image;
  /** Only a machine with bodies has these two. */
  inventory?(): Inventory;
  /** Lets go of the bodies, its own and those of `unapplied`, that a `later` state is without. */
  shed?(later: Inventory, unapplied: readonly Payload[]): void;
  /** This member leads, and has applied its whole log. */
  lead(office: Office): void;
  /** The office is about to be handed over. This is the last chance to propose. */
  retire(): void;
  /** The office has ended. Its proposals may yet be applied, but are not answered. */
  follow(): void;
}
