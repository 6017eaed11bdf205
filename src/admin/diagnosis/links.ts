// Looks into the sessions of a connection of AMQP 1.0, whose links are held while the connection itself is not.
import type { Holds } from "../../flow/holds.ts";
import { flatMapLazily, forEachInSlices } from "../../primitives/slices.ts";
import type { ClientChannel, ClientLink } from "../../transport/client.ts";
import { holdsOfLink } from "../connection-state.ts";
import { topRanked, topRankedInSlices } from "./ranking.ts";

/** What one cause holds of a connection. */
export interface HeldPart {
  /** Of the one that has been held longest. */
  readonly holds: Holds;
  readonly channel?: ClientChannel;
  readonly link?: ClientLink;
  /** 0 if the whole connection or session is held. */
  readonly linkCount: number;
}

/** One for each cause, the longest first, and only the first few. Each queue may hold links of its own. */
export async function heldPartsOf(channels: readonly ClientChannel[]): Promise<HeldPart[]> {
  const byCause = new Map<string, HeldPart>();
  const parts = flatMapLazily(channels, function* (channel): Generator<HeldPart> {
    const { holds } = channel;
    if (!holds.recent) return;
    yield { holds, channel, linkCount: 0 };
    for (const link of channel.session?.links ?? []) {
      const ofLink = holdsOfLink(channel, link);
      if (ofLink) yield { holds: ofLink, channel, link, linkCount: 1 };
    }
  });
  await forEachInSlices(parts, (part) => {
    const { recent, recentMs } = part.holds;
    if (!recent) return;
    const known = byCause.get(recent.account);
    const longest = known?.link && (!part.link || known.holds.recentMs >= recentMs) ? known : part;
    byCause.set(recent.account, { ...longest, linkCount: part.linkCount + (known?.linkCount ?? 0) });
  });
  return topRankedInSlices(byCause.values(), ({ holds }) => [holds.recentMs]);
}

/** The sender that has the most messages on their way, or else has sent the most. */
export function busiestSenderOf(links: readonly ClientLink[]): ClientLink | undefined {
  const senders = links.filter(({ direction }) => direction === "incoming");
  return topRanked(senders, (link) => [link.unsettledCount, link.deliveryCount], 1)[0];
}
