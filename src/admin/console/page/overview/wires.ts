import type { Bottleneck, FlowConnection, FlowQueue } from "../../../diagnosis/body.ts";

/** Joins two cards of the picture, by their keys. */
export interface CardWire {
  readonly from: string;
  readonly to: string;
  readonly tone: "idle" | "moving" | "held";
}

export function cardKey(stage: Bottleneck["stage"] | "channel", id: Bottleneck["id"]): string {
  return `${stage} ${id}`;
}

function toneOf(isHeld: boolean, rate: number): CardWire["tone"] {
  return isHeld ? "held" : rate > 0 ? "moving" : "idle";
}

/** Those that are held come last, so that they lie on top. `marked` is the key of the bottleneck's card. */
export function wiresOf(
  connections: readonly FlowConnection[],
  queues: readonly FlowQueue[],
  marked: string | undefined,
): CardWire[] {
  const ofConnections = connections.flatMap(({ name, node, hold, publish_rate }) => {
    const tone = toneOf(hold !== null, publish_rate);
    return [
      { from: cardKey("connection", name), to: cardKey("channel", name), tone },
      { from: cardKey("channel", name), to: cardKey("budget", node), tone },
    ];
  });
  const ofQueues = queues.flatMap(({ id, leader, accounts, trend, members, uses_log }) => {
    const key = cardKey("queue", id);
    const rate = trend?.publish_rate ?? 0;
    const heldOn = connections.filter(({ hold }) => hold?.queue === id).map(({ node }) => node);
    const senders = new Set([...heldOn, ...accounts.map(({ node }) => node)]);
    if (senders.size === 0 && leader && rate > 0) senders.add(leader);
    return [
      ...[...senders].map((node) => ({
        from: cardKey("budget", node),
        to: key,
        tone: toneOf(heldOn.includes(node), rate),
      })),
      ...(uses_log ? members : []).map(({ node }) => {
        const to = cardKey("log", node);
        return { from: key, to, tone: toneOf(heldOn.length > 0 && to === marked, rate) };
      }),
    ];
  });
  return [...ofConnections, ...ofQueues].sort((a, b) => Number(a.tone === "held") - Number(b.tone === "held"));
}

/** The outline of each wire, between the cards where they now lie in `picture`. */
export function pathsOf(wires: readonly CardWire[], picture: HTMLElement): { key: string; tone: string; d: string }[] {
  const origin = picture.getBoundingClientRect();
  const cards = [...picture.querySelectorAll<HTMLElement>("[data-card]")];
  const boxes = new Map(cards.map((card) => [card.dataset.card, card.getBoundingClientRect()]));
  return wires.flatMap(({ from, to, tone }) => {
    const [a, b] = [boxes.get(from), boxes.get(to)];
    if (!a || !b) return [];
    const [x1, x2] = [a.right - origin.left, b.left - origin.left];
    const [y1, y2] = [a, b].map(({ top, height }) => top + height / 2 - origin.top);
    const middle = (x1 + x2) / 2;
    return { key: `${from} ${to}`, tone, d: `M${x1} ${y1} C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}` };
  });
}
