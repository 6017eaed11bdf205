import type { Command } from "../../catalog/commands.ts";
import type { ShovelRecord } from "../../catalog/records.ts";
import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import type { Timer } from "../../platform/clock.ts";
import type { Socket } from "../../platform/network/network.ts";
import { Coalescer } from "../../primitives/coalescer.ts";
import { within } from "../../primitives/time-limit.ts";
import { ownQueueOf } from "./declarations.ts";
import { ShovelEndpoints } from "./endpoint.ts";
import { Shovel, type ShovelContext, type ShovelProgress } from "./shovel.ts";

const REVIEW_PERIOD_MS = 250;
/** A node without a lease stops its shovels after this long. Doing so at every lapse would cause needless duplicates. */
const MAX_CUT_OFF_MS = 2000;
const STATUS_TIMEOUT_MS = 2000;

const PROGRESS: Procedure<null, [key: string, ShovelProgress][]> = { name: "shovel-progress" };

export interface RunnerOptions extends Pick<ShovelContext, "settings" | "clock" | "events"> {
  readonly groups: Groups;
  /** Hands this node's listener a client's socket. */
  accept(socket: Socket): void;
}

/**
 * Runs the shovels that the catalog assigns to this node. On the catalog's leader it also assigns those that have no node,
 * or whose node is gone. While the cluster has no shovel it has no timer, and does nothing.
 */
export class ShovelRunner {
  readonly #options: RunnerOptions;
  readonly #context: ShovelContext;
  readonly #reviewing: Coalescer;
  /** By `keyOf`. A shovel stays here until it has stopped, so that two runs of it never overlap on this node. */
  readonly #running = new Map<string, Shovel>();
  readonly #stopping = new Set<Shovel>();
  #timer: Timer | undefined;
  #isStarted = false;
  #isAssigning = false;
  #cutOffMs = 0;

  constructor(options: RunnerOptions) {
    const { groups, settings, clock, events } = options;
    this.#options = options;
    this.#context = {
      settings,
      clock,
      events,
      heldBytes: 0,
      endpoints: new ShovelEndpoints(settings.node_name, options.accept),
      finished({ vhost, name, run }) {
        events.record("shovel.finished", { vhost, subject: name });
        void groups.catalogReplica.propose({ kind: "delete-shovel", vhost, name, run });
      },
    };
    this.#reviewing = Coalescer.untilLoopTurns(clock, () => this.#review());
    groups.onCatalogChanged(() => {
      if (groups.catalog.shovelCount > 0 || this.#timer) this.#reviewing.request();
    });
    groups.calls.serve(PROGRESS, () => [...this.#running].map(([key, { progress }]) => [key, progress]));
  }

  /** Call it once the node serves clients. */
  start(): void {
    this.#isStarted = !this.#options.groups.peers.isLeaving;
    this.#review();
  }

  async stop(): Promise<void> {
    this.#isStarted = false;
    this.#timer?.cancel();
    await Promise.all([...this.#running.values()].map((shovel) => shovel.stop()));
  }

  /** Cuts the shovels' connections, as the end of the process would. */
  abort(): void {
    this.#isStarted = false;
    for (const shovel of this.#running.values()) shovel.abort();
  }

  /** Asks the shovels' nodes, and returns a function that gives a shovel's progress. */
  async progressOf(records: readonly ShovelRecord[]): Promise<(record: ShovelRecord) => ShovelProgress> {
    const { groups, clock } = this.#options;
    const ask = async (member: string): Promise<[string, Map<string, ShovelProgress> | undefined]> => {
      const call = groups.calls.call(member, PROGRESS, null).catch(ifFailed(undefined));
      const reply = await within(clock, STATUS_TIMEOUT_MS, call);
      return [member, reply && new Map(reply)];
    };
    const members = new Set(records.flatMap(({ member }) => member ?? []));
    const replies = new Map(await Promise.all([...members].map(ask)));
    const idle = { sinceMs: clock.wallMs(), forwarded: 0, pending: 0 };
    return (record) => {
      const reply = record.member === undefined ? new Map() : replies.get(record.member);
      if (!reply) return { ...idle, state: "terminated", reason: "its node does not answer" };
      return reply.get(keyOf(record)) ?? { ...idle, state: "starting" };
    };
  }

  #review(): void {
    const { groups, clock } = this.#options;
    if (!this.#isStarted) return;
    const records = groups.catalog.shovelCount > 0 ? [...groups.catalog.shovels()] : [];
    const own = records.filter(({ member }) => member === groups.identity.member && this.#cutOffMs < MAX_CUT_OFF_MS);
    const wanted = new Set(own.map(keyOf));
    for (const [key, shovel] of this.#running)
      if (!wanted.has(key) && !this.#stopping.has(shovel)) this.#retire(shovel);
    if (groups.peers.hasLease) {
      for (const record of own) if (!this.#running.has(keyOf(record))) this.#launch(record);
      if (groups.catalogReplica.group.epoch && !this.#isAssigning) this.#assign(records);
    }
    if (records.length > 0) this.#timer ??= clock.every(REVIEW_PERIOD_MS, () => this.#tick());
    else {
      this.#timer?.cancel();
      this.#timer = undefined;
    }
  }

  #tick(): void {
    this.#cutOffMs = this.#options.groups.peers.hasLease ? 0 : this.#cutOffMs + REVIEW_PERIOD_MS;
    this.#review();
  }

  #launch(record: ShovelRecord): void {
    const isEarlierRun = ({ record: { vhost, name } }: Shovel): boolean =>
      vhost === record.vhost && name === record.name;
    if ([...this.#stopping].some(isEarlierRun)) return;
    const shovel = new Shovel(record, this.#ownQueueOf(record), this.#context);
    this.#running.set(keyOf(record), shovel);
    shovel.start();
  }

  #retire(shovel: Shovel): void {
    const { record } = shovel;
    const next = this.#options.groups.catalog.vhost(record.vhost)?.shovels.get(record.name);
    this.#stopping.add(shovel);
    void shovel.stop(!next || this.#ownQueueOf(next) !== this.#ownQueueOf(record)).then(() => {
      this.#stopping.delete(shovel);
      this.#running.delete(keyOf(record));
      this.#review();
    });
  }

  /** Gives each shovel that lacks a running node to the node that has the fewest. */
  #assign(records: readonly ShovelRecord[]): void {
    const { peers, members, identity, catalogReplica } = this.#options.groups;
    const orphans = records.filter(({ member }) => !member || !members.includes(member) || peers.isGone(member));
    if (orphans.length === 0) return;
    const loads = members
      .filter((member) => member === identity.member || peers.isStaying(member))
      .map((member) => ({ member, count: records.filter((record) => record.member === member).length }));
    const commands = orphans.flatMap(({ vhost, name, run }): Command[] => {
      const [idlest] = loads.sort((a, b) => a.count - b.count);
      if (!idlest) return [];
      idlest.count++;
      return [{ kind: "start-shovel", vhost, name, member: idlest.member, run }];
    });
    this.#isAssigning = true;
    void Promise.all(commands.map((command) => catalogReplica.propose(command))).then(() => {
      this.#isAssigning = false;
    });
  }

  #ownQueueOf(record: ShovelRecord): string | undefined {
    return ownQueueOf(this.#options.groups.identity.charter?.id ?? "", record);
  }
}

/** Names one run of one shovel. */
function keyOf({ vhost, name, run }: ShovelRecord): string {
  return `${run} ${vhost.length} ${vhost}${name}`;
}
