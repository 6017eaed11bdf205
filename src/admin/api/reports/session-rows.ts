// The sessions and links of AMQP 1.0, in RabbitMQ's fields and some more.
import { isAlarm } from "../../../flow/holds.ts";
import type { Settings } from "../../../settings/schema.ts";
import type { ClientChannel, ClientLink } from "../../../transport/client.ts";
import { holdsOfLink } from "../../connection-state.ts";
import type { IncomingLinkFields, LinkFields, OutgoingLinkFields, SessionFields } from "./client-shapes.ts";
import { heldBy } from "./held-by.ts";

type LinkLists = { incoming_links: IncomingLinkFields[]; outgoing_links: OutgoingLinkFields[] };

/** Undefined for a channel of AMQP 0-9-1. */
export function sessionFields(
  channel: ClientChannel,
  settings: Settings,
  withLinks: boolean,
): SessionFields | undefined {
  const { session, deliveries } = channel;
  if (!session) return undefined;
  const { links } = session;
  return {
    name: channel.name,
    channel_number: channel.id,
    state: channelStateOf(channel),
    held_by: heldBy(channel.holds),
    handle_max: session.handleMax,
    next_incoming_id: session.nextIncomingId,
    incoming_window: session.incomingWindow,
    next_outgoing_id: session.nextOutgoingId,
    remote_incoming_window: session.remoteIncomingWindow,
    remote_outgoing_window: session.remoteOutgoingWindow,
    outgoing_unsettled_deliveries: deliveries.unackedCount,
    link_count: links.length,
    ...(withLinks && linkLists(channel, links, settings)),
  };
}

export function channelStateOf({ isClosing, holds }: ClientChannel): SessionFields["state"] {
  return isClosing ? "closing" : holds.recent ? "flow" : "running";
}

/** What both directions have. */
export function linkFields(channel: ClientChannel, link: ClientLink): LinkFields {
  const holds = holdsOfLink(channel, link);
  const hold = holds ? heldBy(holds) : null;
  const isStarved = link.direction === "outgoing" && link.credit === 0;
  return {
    handle: link.handle,
    link_name: link.name,
    state: hold ? (isAlarm(hold) ? "blocked" : "flow") : isStarved ? "no_credit" : "running",
    held_by: hold,
    queue_name: link.queue?.record.name ?? "",
    snd_settle_mode: link.settleMode,
    delivery_count: link.deliveryCount,
    credit: link.credit,
    unsettled_messages: link.unsettledCount,
  };
}

function linkLists(channel: ClientChannel, links: readonly ClientLink[], settings: Settings): LinkLists {
  const lists: LinkLists = { incoming_links: [], outgoing_links: [] };
  for (const link of links) {
    const address = link.address ?? null;
    if (link.direction === "incoming") {
      lists.incoming_links.push({
        ...linkFields(channel, link),
        target_address: address,
        max_message_size: settings.max_message_size,
        unconfirmed_messages: link.unsettledCount,
      });
    } else {
      lists.outgoing_links.push({
        ...linkFields(channel, link),
        source_address: address,
        send_settled: link.settleMode === "settled",
        max_message_size: link.maxMessageBytes ?? "unlimited",
        filter: [],
      });
    }
  }
  return lists;
}
