import type { Bottleneck, FlowBody } from "../../diagnosis/body.ts";
import { whole } from "../../diagnosis/figures.ts";
import { budgetCard, channelCard, connectionCard, logCard, queueCard } from "./cards.ts";
import { byId, el, fill, svg } from "./dom.ts";

/** As many as leave the picture readable. The answer has them in order of importance. */
const MAX_SHOWN = 5;

interface Wire {
  readonly from: string;
  readonly to: string;
  readonly tone: "idle" | "moving" | "held";
}

const keyOf = (stage: Bottleneck["stage"] | "channel", id: Bottleneck["id"]): string => `${stage} ${id}`;

/** The way of a message from left to right, as cards and the wires between them. */
export class Chain {
  readonly #cards = new Map<string, HTMLElement>();
  #wires: Wire[] = [];

  constructor() {
    new ResizeObserver(() => this.#drawWires()).observe(byId("chain"));
  }

  show(flow: FlowBody): void {
    const { nodes, totals, findings } = flow;
    const bottleneck = findings[0]?.bottleneck;
    const connections = flow.connections
      .slice(0, MAX_SHOWN)
      .sort((a, b) => a.node.localeCompare(b.node) || a.label.localeCompare(b.label));
    const queues = flow.queues
      .filter(({ id }, i) => i < MAX_SHOWN || id === bottleneck?.id)
      .sort((a, b) => (a.leader ?? "").localeCompare(b.leader ?? "") || a.name.localeCompare(b.name));
    const keep = (key: string, card: HTMLElement): HTMLElement => {
      this.#cards.set(key, card);
      return card;
    };
    this.#cards.clear();
    const publishers = connections.map((of) => keep(keyOf("connection", of.name), connectionCard(of)));
    const channels = connections.map(({ name, channel }) =>
      channel ? keep(keyOf("channel", name), channelCard(channel)) : el("div", "card vacant"),
    );
    const unshownHeld = totals.held - connections.filter(({ hold }) => hold).length;
    fill(
      byId("publishers"),
      ...publishers.map((card, i) => el("div", "pair", card, channels[i])),
      publishers.length === 0 && el("p", "more", "Nobody is publishing"),
      unshownHeld > 0 && el("p", "more", `and ${whole(unshownHeld)} more held`),
    );
    fill(byId("budgets"), ...nodes.map((of) => keep(keyOf("budget", of.name), budgetCard(of))));
    fill(
      byId("chain-queues"),
      ...queues.map((of) => keep(keyOf("queue", of.id), queueCard(of))),
      totals.queues === 0 && el("p", "more", "No queues yet"),
      totals.queues > queues.length && el("p", "more", `and ${whole(totals.queues - queues.length)} more`),
    );
    fill(byId("logs"), ...nodes.map((of) => keep(keyOf("log", of.name), logCard(of, queues))));
    // A node's alarms and lease stop its publishers where its budget does.
    const marked = bottleneck && keyOf(bottleneck.stage === "node" ? "budget" : bottleneck.stage, bottleneck.id);
    this.#cards.get(marked ?? "")?.classList.add("bottleneck");
    this.#wires = wiresOf({ ...flow, connections, queues }, marked);
    this.#drawWires();
  }

  #drawWires(): void {
    const canvas = byId<SVGElement>("wires");
    const origin = canvas.getBoundingClientRect();
    const paths = this.#wires.flatMap(({ from, to, tone }) => {
      const [a, b] = [from, to].map((key) => this.#cards.get(key)?.getBoundingClientRect());
      if (!a || !b) return [];
      const [x1, x2] = [a.right - origin.left, b.left - origin.left];
      const [y1, y2] = [a, b].map(({ top, height }) => top + height / 2 - origin.top);
      const middle = (x1 + x2) / 2;
      return svg("path", { class: tone, d: `M${x1} ${y1} C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}` });
    });
    fill(canvas, ...paths);
  }
}

/** Those that are held come last, so that they lie on top. */
function wiresOf({ connections, queues }: FlowBody, marked: string | undefined): Wire[] {
  const toneOf = (isHeld: boolean, rate: number): Wire["tone"] => (isHeld ? "held" : rate > 0 ? "moving" : "idle");
  const ofConnections = connections.flatMap(({ name, node, hold, publish_rate }) => {
    const tone = toneOf(hold !== null, publish_rate);
    return [
      { from: keyOf("connection", name), to: keyOf("channel", name), tone },
      { from: keyOf("channel", name), to: keyOf("budget", node), tone },
    ];
  });
  const ofQueues = queues.flatMap(({ id, leader, accounts, trend, members, uses_log }) => {
    const key = keyOf("queue", id);
    const rate = trend?.publish_rate ?? 0;
    const heldOn = connections.filter(({ hold }) => hold?.queue === id).map(({ node }) => node);
    const senders = new Set([...heldOn, ...accounts.map(({ node }) => node)]);
    if (senders.size === 0 && leader && rate > 0) senders.add(leader);
    return [
      ...[...senders].map((node) => ({
        from: keyOf("budget", node),
        to: key,
        tone: toneOf(heldOn.includes(node), rate),
      })),
      ...(uses_log ? members : []).map(({ node }) => {
        const to = keyOf("log", node);
        return { from: key, to, tone: toneOf(heldOn.length > 0 && to === marked, rate) };
      }),
    ];
  });
  return [...ofConnections, ...ofQueues].sort((a, b) => Number(a.tone === "held") - Number(b.tone === "held"));
}
