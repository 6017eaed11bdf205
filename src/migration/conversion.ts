import { Catalog } from "../catalog/catalog.ts";
import { decodeCommand } from "../catalog/commands.ts";
import { decodeCatalogImage, decodeProposal, skippedBetween } from "../groups/catalog/catalog-records.ts";
import { CATALOG_GROUP } from "../groups/catalog/catalog-replica.ts";
import type { HostContext } from "../groups/host/context.ts";
import { type Checkpoint, encodeCheckpoint } from "../groups/host/group-records.ts";
import { IDENTITY_GROUP } from "../groups/membership/identity.ts";
import { RecordKind } from "../log/format.ts";
import type { Log } from "../log/log.ts";
import type { Place } from "../log/place.ts";
import { PageCache } from "../queue/state/page-cache.ts";
import { QueueState } from "../queue/state/state.ts";
import type { Format1Log, Format1Record } from "./format-1-log.ts";
import { decodeFormat1Checkpoint } from "./format-1-records.ts";
import { type ConversionContext, GroupConversion } from "./group-conversion.ts";
import type { MigrationSurvey } from "./survey.ts";

/** After this many records or batches, the event loop gets a turn, in which pages leave memory. */
const STEPS_PER_TURN = 1024;

/** Replays a log of format 1, and appends a checkpoint for each group when it has passed the group's last record. */
export class Conversion {
  readonly #source: Format1Log;
  readonly #survey: MigrationSurvey;
  readonly #log: Log;
  readonly #pages: PageCache;
  readonly #context: ConversionContext;
  readonly #underWay = new Map<number, GroupConversion>();
  /**
   * The queues whose entries could not be replayed. That is expected of a deleted queue, since compaction removed its
   * segments without a new checkpoint. It is an error only if the catalog still has the queue.
   */
  readonly #errorsByQueue = new Map<number, unknown>();
  #catalog: Checkpoint | undefined;
  #stepCount = 0;

  constructor(source: Format1Log, survey: MigrationSurvey, { log, clock, failed }: HostContext) {
    const self = survey.identity && JSON.parse(survey.identity.toString()).member;
    this.#source = source;
    this.#survey = survey;
    this.#log = log;
    this.#pages = new PageCache({ log, clock, failed });
    this.#context = { self, places: survey.places, open: (place) => log.open(place) };
  }

  /** However it ends, it leaves nothing that could append to the log later. */
  async run(): Promise<void> {
    const { groups, identity } = this.#survey;
    try {
      const first = [...groups.values()].reduce((min, { checkpoint }) => Math.min(min, checkpoint.segment), Infinity);
      for await (const records of this.#source.segments(first)) await this.#convert(records);
    } finally {
      for (const group of this.#underWay.keys()) this.#end(group);
    }
    this.#refuseBrokenQueues();
    await this.#log.synced();
    if (identity) this.#log.appendCheckpoint(IDENTITY_GROUP, identity);
  }

  async #convert(records: Iterable<Format1Record>): Promise<void> {
    for (const record of records) {
      const { kind, group, place } = record;
      const surveyed = this.#survey.groups.get(group);
      if (!surveyed) continue;
      if (isSamePlace(place, surveyed.checkpoint)) await this.#begin(group, place);
      else if (kind === RecordKind.entry) this.#add(record);
      if (isSamePlace(place, surveyed.last)) this.#finish(group);
      if (this.#isTurnOver()) await this.#nextTurn();
    }
  }

  async #begin(group: number, place: Place): Promise<void> {
    const checkpoint = decodeFormat1Checkpoint(await this.#source.read(place));
    const queue = group === CATALOG_GROUP ? undefined : new QueueState(this.#pages, group);
    const conversion = new GroupConversion(this.#context, checkpoint, queue);
    this.#underWay.set(group, conversion);
    for (const _ of conversion.restore(checkpoint)) if (this.#isTurnOver()) await this.#nextTurn();
  }

  #add({ group, head, bodyId, place }: Format1Record): void {
    try {
      this.#underWay.get(group)?.add(head, bodyId === 0 ? undefined : place);
    } catch (error) {
      if (group === CATALOG_GROUP) throw error;
      this.#errorsByQueue.set(group, error);
      this.#end(group);
    }
  }

  #finish(group: number): void {
    const checkpoint = this.#underWay.get(group)?.finish();
    if (!checkpoint) return;
    this.#log.appendCheckpoint(group, encodeCheckpoint(checkpoint));
    if (group === CATALOG_GROUP) this.#catalog = checkpoint;
    this.#end(group);
  }

  /** This log is never compacted, so letting go of the bodies frees only memory. */
  #end(group: number): void {
    this.#underWay.get(group)?.queue?.clear();
    this.#underWay.delete(group);
  }

  #refuseBrokenQueues(): void {
    if (this.#errorsByQueue.size === 0) return;
    const catalog = this.#catalog && latestCatalog(this.#catalog);
    for (const [id, cause] of this.#errorsByQueue) {
      const queue = catalog?.queueById(id);
      if (queue) throw new Error(`cannot migrate queue '${queue.name}' in vhost '${queue.vhost}'`, { cause });
    }
  }

  #isTurnOver(): boolean {
    return ++this.#stepCount % STEPS_PER_TURN === 0;
  }

  async #nextTurn(): Promise<void> {
    await new Promise<void>((resolve) => this.#pages.clock.soon(resolve));
    await this.#log.room();
  }
}

function isSamePlace(a: Place, b: Place): boolean {
  return a.segment === b.segment && a.offset === b.offset;
}

/** Returns the catalog with all its entries applied, committed or not. */
function latestCatalog({ state, entries }: Checkpoint): Catalog {
  const { progress, catalog: snapshot } = decodeCatalogImage(state);
  const catalog = Catalog.restore(snapshot);
  for (const entry of entries) {
    const proposal = entry.kind === "command" && decodeProposal(entry.command.head);
    if (!proposal || skippedBetween(progress.get(proposal.member), proposal) !== 0) continue;
    progress.set(proposal.member, proposal);
    catalog.apply(decodeCommand(proposal.command));
  }
  return catalog;
}
