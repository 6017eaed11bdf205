import type { ExchangeCounts } from "../../../broker/counters.ts";
import type { ExchangeRecord } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import { flatMapLazily, forEachInSlices, slicesOf } from "../../../primitives/slices.ts";
import type { ClientChannel } from "../../../transport/client.ts";
import { channelsOf } from "../../channels.ts";
import { channelTotals, type MessageTotal } from "../../message-totals.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { addStats, atRest, Rates, type Stats } from "./rates.ts";

type ExchangeTotal = "publish_in" | "publish_out";
type MessageTotals = Record<MessageTotal, number>;
type StatsOf<Subject, Name extends string> = (subject: Subject) => Stats<Name> | undefined;

/** The `message_stats` of exchanges and vhosts, added up over the nodes. One that has seen no traffic has none. */
export class TrafficReports {
  readonly #node: NodeView;
  readonly #exchangeRates: Rates<ExchangeCounts, ExchangeTotal>;
  readonly #vhostRates: Rates<MessageTotals, MessageTotal>;
  readonly #exchanges: ClusterStats<ExchangeRecord, readonly [vhost: string, name: string], ExchangeTotal>;
  readonly #vhosts: ClusterStats<Vhost, string, MessageTotal>;
  readonly #vhostTotals = new WeakMap<Vhost, MessageTotals>();
  /** How much of each channel's totals is in its vhost's. So a message is not counted a second time on its way. */
  readonly #collected = new WeakMap<ClientChannel, MessageTotals>();

  constructor(node: NodeView) {
    const { broker, context } = node;
    this.#node = node;
    this.#exchangeRates = new Rates(context.clock, (of: ExchangeCounts) => ({
      publish_in: of.received,
      publish_out: of.routed,
    }));
    this.#vhostRates = new Rates(context.clock, (totals: MessageTotals) => ({ ...totals }));
    this.#exchanges = new ClusterStats(node, "exchange-traffic", async (keys) =>
      keys.map(([vhost, name]) => {
        const exchange = broker.catalog.vhost(vhost)?.exchanges.get(name);
        const counts = exchange && broker.counters.exchanges.get(exchange);
        return counts ? this.#exchangeRates.of(counts) : null;
      }),
    );
    this.#vhosts = new ClusterStats(node, "vhost-traffic", async (names) => {
      await this.#collectAll();
      return names.map((name) => {
        const vhost = broker.catalog.vhost(name);
        const totals = vhost && this.#vhostTotals.get(vhost);
        return totals ? this.#vhostRates.of(totals) : null;
      });
    });
    context.channelClosed.add((channel) => this.#collect(channel));
  }

  async sample(): Promise<void> {
    const { catalog, counters } = this.#node.broker;
    const exchanges = flatMapLazily(catalog.vhosts(), (vhost) => vhost.exchanges.values());
    await this.#exchangeRates.sample(flatMapLazily(exchanges, (of) => listOf(counters.exchanges.get(of))));
    await this.#collectAll();
    await this.#vhostRates.sample(flatMapLazily(catalog.vhosts(), (of) => listOf(this.#vhostTotals.get(of))));
  }

  ofExchanges(exchanges: readonly ExchangeRecord[]): Promise<StatsOf<ExchangeRecord, ExchangeTotal>> {
    return this.#exchanges.gather(exchanges, ({ vhost, name }) => [vhost, name]);
  }

  ofVhosts(vhosts: readonly Vhost[]): Promise<StatsOf<Vhost, MessageTotal>> {
    return this.#vhosts.gather(vhosts, ({ name }) => name);
  }

  #collectAll(): Promise<void> {
    return forEachInSlices(channelsOf(this.#node.listener), (channel) => this.#collect(channel));
  }

  #collect(channel: ClientChannel): void {
    const vhost = this.#node.broker.catalog.vhost(channel.vhost);
    if (!vhost) return;
    const [now, before] = [channelTotals(channel), this.#collected.get(channel)];
    const totals = this.#vhostTotals.get(vhost) ?? ({} as MessageTotals);
    for (const name of Object.keys(now) as MessageTotal[]) {
      totals[name] = (totals[name] ?? 0) + now[name] - (before?.[name] ?? 0);
    }
    this.#vhostTotals.set(vhost, totals);
    this.#collected.set(channel, now);
  }
}

/** Asks every node for its part. What a silent node had counted stays in the sum, which would otherwise fall. */
class ClusterStats<Subject extends object, Key, Name extends string> {
  readonly #node: NodeView;
  readonly #query: NodeQuery<readonly Key[], (Stats<Name> | null)[]>;
  readonly #parts = new WeakMap<Subject, Map<string, Stats<Name>>>();

  constructor(node: NodeView, name: string, own: (keys: readonly Key[]) => Promise<(Stats<Name> | null)[]>) {
    this.#node = node;
    this.#query = new NodeQuery(node, name, own);
  }

  async gather(subjects: readonly Subject[], keyOf: (subject: Subject) => Key): Promise<StatsOf<Subject, Name>> {
    const { members } = this.#node.broker.groups;
    const askMember = async (member: string): Promise<void> => {
      let isSilent = false;
      for await (const slice of slicesOf(subjects)) {
        const given: (Stats<Name> | null)[] | undefined = isSilent
          ? undefined
          : await this.#query.ask(member, slice.map(keyOf));
        // A silent node is waited for only once.
        isSilent = !given;
        for (const [i, subject] of slice.entries()) this.#note(subject, member, given?.[i]);
      }
    };
    await Promise.all(members.map(askMember));
    return (subject) => {
      const parts = members.flatMap((member) => listOf(this.#parts.get(subject)?.get(member)));
      return parts.length > 0 ? addStats(parts) : undefined;
    };
  }

  /** `given` is null if the node has counted nothing, and undefined if it is silent. */
  #note(subject: Subject, member: string, given: Stats<Name> | null | undefined): void {
    const parts = this.#parts.get(subject);
    const last = parts?.get(member);
    if (given) this.#parts.set(subject, (parts ?? new Map()).set(member, given));
    else if (given === null) parts?.delete(member);
    else if (last) parts?.set(member, atRest(last));
  }
}

function listOf<Item>(item: Item | undefined): Item[] {
  return item === undefined ? [] : [item];
}
