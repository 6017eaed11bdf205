import { Catalog } from "../../catalog/catalog.ts";
import { type Command, decodeCommand, encodeCommand } from "../../catalog/commands.ts";
import { type CommandOutcome, DONE } from "../../catalog/outcome.ts";
import { assert } from "../../platform/assert.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Sender } from "../../queue/state/senders.ts";
import type { MemberId } from "../../raft/membership.ts";
import { Group, type GroupContext, type GroupOptions } from "../host/group.ts";
import type { LeaderEpoch, Machine } from "../host/machine.ts";
import {
  decodeCatalogImage,
  decodeProposal,
  encodeCatalogImage,
  encodeProposal,
  type ProposerPosition,
  skippedBetween,
} from "./catalog-records.ts";

/** Queue ids count from 1. */
export const CATALOG_GROUP = 0;

export interface CatalogContext extends GroupContext {
  /** The feature level of this node's release. */
  readonly featureLevel: number;
}

export interface CatalogEvents {
  /** Hears of every command before its proposer does. */
  applied(outcome: CommandOutcome): void;
  /** A leader's snapshot has replaced the whole catalog. */
  replaced(): void;
  elected(epoch: LeaderEpoch): void;
  /** Sends proposals to the node that leads, if there is a link to it. */
  forward(leader: MemberId, proposals: readonly Buffer[]): void;
}

interface Pending {
  readonly command: Command;
  readonly proposal: Buffer;
  readonly resolve: (outcome: CommandOutcome) => void;
}

/**
 * Runs the catalog on its Raft group. Any node proposes through the leader, and learns the outcome by applying its own
 * command. Each node numbers its commands, and only the one with the next number is applied. So after an election a
 * node can send all its pending commands again, and none is applied twice or out of order.
 */
export class CatalogReplica implements Machine {
  catalog = new Catalog();
  /** The size of the last snapshot. */
  checkpointBytes = 0;
  group: Group;
  /** Each is called when this node has begun to lead the catalog. */
  readonly electionListeners: ((epoch: LeaderEpoch) => void)[] = [];
  /** Each is called when a command that this node proposed has been applied, so on one node of the cluster. */
  readonly ownCommandListeners: ((command: Command, outcome: CommandOutcome) => void)[] = [];
  readonly #context: CatalogContext;
  readonly #sender: Sender;
  readonly #events: CatalogEvents;
  readonly #pending = new Map<number, Pending>();
  #progress = new Map<MemberId, ProposerPosition>();
  #leaderLocation: { readonly member: MemberId; readonly term: number } | undefined;
  #nextSequence = 1;
  /**
   * Set when the cluster's feature level passes this node's. It might misjudge later commands, so it applies none, and
   * stops.
   */
  #isTooOld = false;

  constructor(context: CatalogContext, sender: Sender, origin: GroupOptions["origin"], events: CatalogEvents) {
    this.#context = context;
    this.#sender = sender;
    this.#events = events;
    this.group = this.#start(origin);
  }

  /** Makes a blank member one of the founders. */
  found(founders: readonly MemberId[]): void {
    this.group.discard();
    this.group = this.#start(founders);
  }

  /** Resolves when the command has been applied here, and with it all that was committed before this call. */
  propose(command: Command): Promise<CommandOutcome> {
    return new Promise((resolve) => this.#propose(command, resolve));
  }

  /**
   * Proposes the commands of this node or another, if this node leads. If not, their senders repeat them to the next
   * leader.
   */
  take(proposals: readonly Buffer[]): void {
    for (const proposal of this.group.epoch ? proposals : []) this.group.propose(proposal, undefined);
  }

  ledBy(member: MemberId, { term }: LeaderEpoch): void {
    if (term < (this.#leaderLocation?.term ?? 0)) return;
    this.#leaderLocation = { member, term };
    this.#send([...this.#pending.values()].map(({ proposal }) => proposal));
  }

  apply(head: Buffer): void {
    if (this.#isTooOld) return;
    const { member, boot, sequence, command } = decodeProposal(head);
    if (skippedBetween(this.#progress.get(member), { boot, sequence }) !== 0) return;
    this.#progress.set(member, { boot, sequence });
    const outcome = this.catalog.apply(decodeCommand(command));
    if (!this.#checkLevel()) return;
    this.#events.applied(outcome);
    if (member !== this.#sender.member || boot !== this.#sender.boot) return;
    const pending = this.#pending.get(sequence);
    if (!pending) return;
    for (const listener of this.ownCommandListeners) listener(pending.command, outcome);
    pending.resolve(outcome);
    this.#pending.delete(sequence);
  }

  checkpoint(): Buffer {
    return this.snapshot();
  }

  recover(checkpoint: Buffer): void {
    this.#load(checkpoint);
  }

  snapshot(): Buffer {
    assert(!this.#isTooOld, "a node that has left out commands takes no snapshot");
    const state = encodeCatalogImage({ progress: this.#progress, catalog: this.catalog.snapshot() });
    this.checkpointBytes = state.length;
    return state;
  }

  restore(state: Buffer): void {
    if (!this.#load(state)) return;
    this.#events.replaced();
    // The snapshot may contain this node's own pending commands, whose outcomes are then unknown. A removal counts as
    // done: repeated, it might remove an object that has since been made again. Any other command is proposed again, to
    // learn its outcome.
    const own = this.#progress.get(this.#sender.member);
    for (const [sequence, { command, resolve }] of [...this.#pending]) {
      if (own?.boot !== this.#sender.boot || sequence > own.sequence) break;
      this.#pending.delete(sequence);
      if (isPlainRemoval(command)) resolve(DONE);
      else this.#propose(command, resolve);
    }
  }

  lead(epoch: LeaderEpoch): void {
    this.#events.elected(epoch);
    for (const listener of this.electionListeners) listener(epoch);
    this.ledBy(this.#sender.member, epoch);
  }

  retire(): void {}

  follow(): void {}

  /** Replaces the catalog, and returns whether this node may go on. */
  #load(state: Buffer): boolean {
    const { progress, catalog } = decodeCatalogImage(state);
    this.#progress = progress;
    this.catalog = Catalog.restore(catalog);
    this.checkpointBytes = state.length;
    return this.#checkLevel();
  }

  /** Returns whether this node may go on. */
  #checkLevel(): boolean {
    const { featureLevel, failed } = this.#context;
    const clusterLevel = this.catalog.featureLevel;
    if (clusterLevel <= featureLevel) return true;
    this.#isTooOld = true;
    const levels = `the cluster is at feature level ${clusterLevel}, and this Weir has level ${featureLevel}`;
    failed(new OperatorError(`${levels}: upgrade this node`));
    return false;
  }

  #start(origin: GroupOptions["origin"]): Group {
    return new Group(this.#context, { id: CATALOG_GROUP, machine: this, origin, appliesAtOnce: false });
  }

  #propose(command: Command, resolve: (outcome: CommandOutcome) => void): void {
    const { member, boot } = this.#sender;
    const sequence = this.#nextSequence;
    const proposal = encodeProposal({ member, boot, sequence, command: encodeCommand(command) });
    // Only after the encoding, which may throw. A number that is never sent would keep all later ones from being
    // applied.
    this.#nextSequence++;
    this.#pending.set(sequence, { command, proposal, resolve });
    this.#send([proposal]);
  }

  #send(proposals: readonly Buffer[]): void {
    if (!this.#leaderLocation || proposals.length === 0) return;
    if (this.#leaderLocation.member === this.#sender.member) this.take(proposals);
    else this.#events.forward(this.#leaderLocation.member, proposals);
  }
}

/** Whether a command, once it has passed its preview, can have no other outcome than that its object is gone. */
function isPlainRemoval(command: Command): boolean {
  if (command.kind === "delete-exchange") return !command.ifUnused;
  return command.kind === "unbind" || command.kind.startsWith("delete-");
}
