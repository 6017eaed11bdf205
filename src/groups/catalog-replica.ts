import { Catalog } from "../catalog/catalog.ts";
import { type Command, decodeCommand, encodeCommand } from "../catalog/commands.ts";
import type { Outcome } from "../catalog/outcome.ts";
import { Signal } from "../flow/signal.ts";
import type { Image } from "../queue/state.ts";
import { Group, type GroupContext, type Machine, type Stored } from "./group.ts";

/** Queue ids count from 1. */
export const CATALOG_GROUP = 0;

/** Runs the catalog on its Raft group. */
export class CatalogReplica implements Machine<Outcome> {
  catalog = new Catalog();
  /** Hears of every command that is applied, before its proposer does. */
  onApplied: (outcome: Outcome) => void = () => {};
  /** The size of the last snapshot. */
  snapshotBytes = 0;
  readonly group: Group<Outcome>;
  readonly #leadership = new Signal();
  #isLeading = false;

  constructor(context: GroupContext, stored: Stored | undefined) {
    const origin = stored ?? [context.self];
    this.group = new Group(context, { id: CATALOG_GROUP, machine: this, origin, appliesAtOnce: false });
  }

  caughtUp(): Promise<void> {
    return this.#leadership.until(() => this.#isLeading);
  }

  /** Makes a change, durably, and throws the catalog's refusal if there is one. */
  async change(command: Command): Promise<Outcome> {
    const outcome = this.catalog.preview(command) ?? (await this.#propose(command));
    if (outcome.refusal) throw outcome.refusal;
    return outcome;
  }

  apply(head: Buffer): Outcome {
    const outcome = this.catalog.apply(decodeCommand(head));
    this.onApplied(outcome);
    return outcome;
  }

  snapshot(): Image {
    const state = this.catalog.snapshot();
    this.snapshotBytes = state.length;
    return { state, bodies: [] };
  }

  restore({ state }: Image): void {
    this.catalog = Catalog.restore(state);
    this.snapshotBytes = state.length;
  }

  lead(): void {
    this.#isLeading = true;
    this.#leadership.notify();
  }

  #propose(command: Command): Promise<Outcome> {
    return new Promise((resolve) => this.group.propose(encodeCommand(command), undefined, resolve));
  }
}
