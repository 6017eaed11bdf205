import type { ExchangeCounts } from "../../../broker/counters.ts";
import type { ExchangeRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import { flatMapLazily, forEachInSlices, slicesOf } from "../../../primitives/slices.ts";
import type { ClientChannel } from "../../../transport/client.ts";
import { channelsOf } from "../../channels.ts";
import type { ClientHistory } from "../../history/client-history.ts";
import { MIB, Recorder } from "../../history/recorder.ts";
import { addStats, atRest, type SampleGrid, type Stats } from "../../history/stats.ts";
import { channelTotals, MESSAGE_TOTALS, type MessageTotal } from "../../message-totals.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";

type ExchangeTotal = "publish_in" | "publish_out";
type MessageTotals = Record<MessageTotal, number>;
type StatsOf<Subject, Name extends string> = (subject: Subject) => Stats<Name> | undefined;

interface StatsRequest<Key> {
  readonly keys: readonly Key[];
  readonly grid: SampleGrid | undefined;
}

/** The `message_stats` of exchanges and vhosts, added up over the nodes. One that has seen no traffic has none. */
export class TrafficReports {
  readonly #node: NodeView;
  readonly #exchangeHistory: Recorder<ExchangeCounts, ExchangeTotal>;
  readonly #vhostHistory: Recorder<MessageTotals, MessageTotal>;
  readonly #exchanges: ClusterStats<ExchangeRecord, readonly [vhost: string, name: string], ExchangeTotal>;
  readonly #vhosts: ClusterStats<Vhost, string, MessageTotal>;
  readonly #vhostTotals = new WeakMap<Vhost, MessageTotals>();
  /** What has been added to its vhost's totals of each channel's. So a message need not be counted for its vhost too. */
  readonly #collected = new WeakMap<ClientChannel, MessageTotals>();

  constructor(node: NodeView, clients: ClientHistory) {
    const { broker, context } = node;
    this.#node = node;
    this.#exchangeHistory = new Recorder(context.clock, {
      counters: ["publish_in", "publish_out"],
      budgetBytes: MIB,
      read: ({ received, routed }) => ({ publish_in: received, publish_out: routed }),
    });
    this.#vhostHistory = new Recorder(context.clock, { counters: MESSAGE_TOTALS, budgetBytes: MIB, read: (of) => of });
    this.#exchanges = new ClusterStats(node, "exchange-traffic", async ({ keys, grid }) =>
      keys.map(([vhost, name]) => {
        const exchange = broker.catalog.vhost(vhost)?.exchanges.get(name);
        const counts = exchange && broker.counters.exchanges.get(exchange);
        return counts ? this.#exchangeHistory.stats(counts, grid) : null;
      }),
    );
    this.#vhosts = new ClusterStats(node, "vhost-traffic", async ({ keys, grid }) => {
      await this.#collectAll();
      return keys.map((name) => {
        const vhost = broker.catalog.vhost(name);
        const totals = vhost && this.#vhostTotals.get(vhost);
        return totals ? this.#vhostHistory.stats(totals, grid) : null;
      });
    });
    context.channelClosed.add((channel) => this.#collect(channel));
    clients.channelSampled.add((channel, totals) => this.#collect(channel, totals));
  }

  async sample(): Promise<void> {
    const { catalog, counters } = this.#node.broker;
    const exchanges = flatMapLazily(catalog.vhosts(), (vhost) => vhost.exchanges.values());
    await this.#exchangeHistory.sample(flatMapLazily(exchanges, (of) => listOf(counters.exchanges.get(of))));
    await this.#vhostHistory.sample(flatMapLazily(catalog.vhosts(), (of) => listOf(this.#vhostTotals.get(of))));
  }

  ofExchanges(
    exchanges: readonly ExchangeRecord[],
    grid?: SampleGrid,
  ): Promise<StatsOf<ExchangeRecord, ExchangeTotal>> {
    return this.#exchanges.gather(exchanges, ({ vhost, name }) => [vhost, name], grid);
  }

  ofVhosts(vhosts: readonly Vhost[], grid?: SampleGrid): Promise<StatsOf<Vhost, MessageTotal>> {
    return this.#vhosts.gather(vhosts, ({ name }) => name, grid);
  }

  #collectAll(): Promise<void> {
    return forEachInSlices(channelsOf(this.#node.listener), (channel) => this.#collect(channel));
  }

  #collect(channel: ClientChannel, now: MessageTotals = channelTotals(channel)): void {
    const vhost = this.#node.broker.catalog.vhost(channel.vhost);
    if (!vhost) return;
    const before = this.#collected.get(channel);
    const totals = this.#vhostTotals.get(vhost) ?? ({} as MessageTotals);
    for (const name of MESSAGE_TOTALS) {
      totals[name] = (totals[name] ?? 0) + now[name] - (before?.[name] ?? 0);
    }
    this.#vhostTotals.set(vhost, totals);
    this.#collected.set(channel, now);
  }
}

/** Asks every node for its part. What a silent node had counted stays in the sum, which would otherwise fall. */
class ClusterStats<Subject extends object, Key, Name extends string> {
  readonly #node: NodeView;
  readonly #query: NodeQuery<StatsRequest<Key>, (Stats<Name> | null)[]>;
  /** By member, for when it is silent. */
  readonly #lastParts = new WeakMap<Subject, Map<string, Stats<Name>>>();

  constructor(node: NodeView, name: string, own: (request: StatsRequest<Key>) => Promise<(Stats<Name> | null)[]>) {
    this.#node = node;
    this.#query = new NodeQuery(node, name, own);
  }

  async gather(
    subjects: readonly Subject[],
    keyOf: (subject: Subject) => Key,
    grid: SampleGrid | undefined,
  ): Promise<StatsOf<Subject, Name>> {
    const parts = new Map<Subject, Stats<Name>[]>();
    const askMember = async (member: string): Promise<void> => {
      let isSilent = false;
      for await (const slice of slicesOf(subjects)) {
        const given: (Stats<Name> | null)[] | undefined = isSilent
          ? undefined
          : await this.#query.ask(member, { keys: slice.map(keyOf), grid });
        // A silent node is waited for only once.
        isSilent = !given;
        for (const [i, subject] of slice.entries()) {
          const part = this.#partOf(subject, member, given?.[i]);
          if (part) parts.set(subject, [...(parts.get(subject) ?? []), part]);
        }
      }
    };
    await Promise.all(this.#node.broker.groups.members.map(askMember));
    return (subject) => {
      const own = parts.get(subject);
      return own && addStats(own);
    };
  }

  /** `given` is null if the node has counted nothing, and undefined if it is silent. */
  #partOf(subject: Subject, member: string, given: Stats<Name> | null | undefined): Stats<Name> | undefined {
    const last = this.#lastParts.get(subject);
    if (given) this.#lastParts.set(subject, (last ?? new Map()).set(member, atRest<Name>(given)));
    else if (given === null) last?.delete(member);
    return given ?? last?.get(member);
  }
}

function listOf<Item>(item: Item | undefined): Item[] {
  return item === undefined ? [] : [item];
}
