import { isDeepStrictEqual } from "node:util";
import type { Link } from "../../peers/link.ts";
import { MESSAGE_TOTALS, type MessageTotal, nodeTotals } from "../message-totals.ts";
import { NodeQuery } from "../node-query.ts";
import type { NodeView } from "../node-view.ts";
import { Recorder } from "./recorder.ts";
import { addSamples, type HistorySample, type Readings, type SampleGrid } from "./stats.ts";

type MessageReadings = Readings<MessageTotal>;

interface NodeMessages {
  /** What its counters stood at in its last update. They begin again when it restarts. */
  reported: MessageReadings;
  /** All that they have gained since this node first heard of them. It never falls. */
  readonly gained: Record<MessageTotal, number>;
}

/** The history of the cluster's `message_stats`. Each node records every node's part, so that it outlasts that node. */
export class MessageHistory {
  readonly #node: NodeView;
  readonly #recorder: Recorder<NodeMessages, MessageTotal>;
  readonly #byMember = new Map<string, NodeMessages>();
  readonly #latest = new Map<string, MessageReadings>();
  readonly #sent = new WeakMap<Link, MessageReadings>();
  readonly #query: NodeQuery<[member: string, MessageReadings], void>;

  constructor(node: NodeView) {
    this.#node = node;
    this.#recorder = new Recorder(node.context.clock, { counters: MESSAGE_TOTALS, read: ({ gained }) => gained });
    this.#query = new NodeQuery(node, "update-message-totals", (update) => this.#update(...update));
    this.#update(node.broker.groups.identity.member, nodeTotals(node.broker.counters));
  }

  async sample(): Promise<void> {
    const { groups, counters } = this.#node.broker;
    const [own, totals] = [groups.identity.member, nodeTotals(counters)];
    this.#update(own, totals);
    for (const { member, link } of groups.peers.all.values()) {
      if (!link || isDeepStrictEqual(this.#sent.get(link), totals)) continue;
      this.#sent.set(link, totals);
      this.#query.ask(member, [own, totals]).catch(this.#node.failed);
    }
    await this.#recorder.sample(this.#byMember.values());
  }

  /** For totals that a node has given when it was asked. */
  note(member: string, totals: MessageReadings): void {
    this.#latest.set(member, totals);
  }

  /** What a node had counted when it last said so. */
  lastOf(member: string): MessageReadings | undefined {
    return this.#latest.get(member);
  }

  samples(name: MessageTotal, grid: SampleGrid): HistorySample[] {
    return addSamples([...this.#byMember.values()].map((of) => this.#recorder.samples(of, name, grid)));
  }

  #update(member: string, totals: MessageReadings): void {
    const messages = this.#byMember.get(member) ?? {
      reported: totals,
      gained: Object.fromEntries(MESSAGE_TOTALS.map((name) => [name, 0])) as NodeMessages["gained"],
    };
    const hasRestarted = MESSAGE_TOTALS.some((name) => totals[name] < messages.reported[name]);
    for (const name of MESSAGE_TOTALS) {
      messages.gained[name] += totals[name] - (hasRestarted ? 0 : messages.reported[name]);
    }
    messages.reported = totals;
    this.note(member, totals);
    this.#byMember.set(member, messages);
    this.#recorder.record(messages);
  }
}
