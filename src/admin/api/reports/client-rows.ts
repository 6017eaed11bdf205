// This node's connections, channels and consumers, in RabbitMQ's fields.

import type { ClientChannel, ClientConnection, ClientLogin, DeliveryFigures } from "../../../transport/client.ts";
import { hasSessions, holdsOf, stateOf } from "../../connection-state.ts";
import { type ClientHistory, CONSUMER_COUNTERS } from "../../history/client-history.ts";
import type { SampleGrids } from "../../history/stats.ts";
import type { NodeView } from "../../node-view.ts";
import type {
  ChannelRow,
  ConnectionRow,
  ConsumerRow,
  LinkRow,
  OwnerFields,
  PeerFields,
  SessionRow,
} from "./client-shapes.ts";
import { ERLANG_PROCESS } from "./erlang-fields.ts";
import { heldBy } from "./held-by.ts";
import { channelStateOf, linkFields, sessionFields } from "./session-rows.ts";

export interface RowOptions {
  /** When consumers are listed, only those of this queue are. */
  readonly queue?: string;
  /** When channels or consumers are listed, only the channel of this name is. */
  readonly channel?: string;
  /** When consumers are listed, only those with this tag are. */
  readonly tag?: string;
  /** Which consumers get their client's own name for its connection: all, or only those of one user. Without it, none. */
  readonly clientNamesOf?: "all" | { readonly user: string };
  /** Whether the row of a session lists its links. */
  readonly withLinks?: boolean;
  /** The samples of the history that the rows should have. */
  readonly grids?: SampleGrids;
}

export interface ListedChannel {
  readonly connection: ClientConnection;
  readonly login: ClientLogin;
  readonly channel: ClientChannel;
}

export class ClientRows {
  readonly #node: NodeView;
  readonly #history: ClientHistory;

  constructor(node: NodeView, history: ClientHistory) {
    this.#node = node;
    this.#history = history;
  }

  connections(connection: ClientConnection, login: ClientLogin, { grids }: RowOptions): ConnectionRow[] {
    const { local, tls } = connection;
    const row = {
      type: "network",
      ...this.#ownerFields(login),
      ...peerFields(connection),
      protocol: login.protocol,
      container_id: hasSessions(connection) ? login.clientProperties.container_id : undefined,
      state: stateOf(connection),
      held_by: heldBy(holdsOf(connection)),
      host: local.host,
      port: local.port,
      ssl: tls.encryption !== undefined,
      ssl_protocol: tls.encryption?.protocol.toLowerCase() ?? "",
      ssl_cipher: tls.encryption?.cipher ?? "",
      peer_cert_subject: tls.certificate?.distinguishedName ?? "",
      auth_mechanism: login.mechanism,
      channels: connection.channels.length,
      channel_max: login.channelMax,
      frame_max: login.frameMax,
      timeout: login.heartbeatSeconds,
      connected_at: login.openedAtMs,
      client_properties: login.clientProperties,
      user_provided_name: connection.connectionName,
      send_pend: connection.pendingBytes,
      user_who_performed_action: login.user,
      ...this.#history.connections.stats(connection, grids?.data_rates),
      ...ERLANG_PROCESS,
    };
    return [row];
  }

  channels({ connection, login, channel }: ListedChannel, options: RowOptions): ChannelRow[] {
    const { id, holds, deliveries, publishing } = channel;
    const row = {
      name: channel.name,
      number: id,
      ...this.#ownerFields(login),
      connection_details: peerFields(connection),
      state: channelStateOf(channel),
      held_by: heldBy(holds),
      confirm: publishing.mode !== "plain",
      transactional: publishing.mode === "transaction",
      consumer_count: deliveries.consumers.size,
      prefetch_count: deliveries.consumerPrefetchCount,
      global_prefetch_count: deliveries.sharedPrefetchCount,
      messages_unacknowledged: deliveries.unackedCount,
      oldest_unacknowledged_ms: oldestMsOf(deliveries),
      messages_unconfirmed: publishing.unconfirmedCount,
      messages_uncommitted: publishing.uncommittedCount,
      pending_raft_commands: publishing.pendingCommands,
      user_who_performed_action: login.user,
      message_stats: this.#history.channels.stats(channel, options.grids?.msg_rates),
      ...ERLANG_PROCESS,
    };
    return [row];
  }

  sessions({ connection, login, channel }: ListedChannel, { withLinks = false }: RowOptions): SessionRow[] {
    const fields = sessionFields(channel, this.#node.context.settings, withLinks);
    return fields ? [{ ...fields, ...this.#ownerFields(login), connection_name: connection.name }] : [];
  }

  links({ connection, login, channel }: ListedChannel): LinkRow[] {
    const place = { ...this.#ownerFields(login), connection_name: connection.name, channel_number: channel.id };
    return (channel.session?.links ?? []).map((link) =>
      Object.assign(linkFields(channel, link), place, { direction: link.direction, address: link.address ?? null }),
    );
  }

  consumers({ connection, login, channel }: ListedChannel, options: RowOptions): ConsumerRow[] {
    const { queue: queueName, tag: wantedTag, clientNamesOf } = options;
    const { node, user } = this.#ownerFields(login);
    const clientName = clientNamesOf === "all" || clientNamesOf?.user === user ? connection.connectionName : undefined;
    const receivers = channel.session?.links.filter(({ direction }) => direction === "outgoing");
    const creditOf = new Map(receivers?.map(({ name, credit }) => [name, credit]));
    return [...channel.deliveries.consumers.values()]
      .filter(({ queue }) => queueName === undefined || queue.record.name === queueName)
      .filter(({ tag }) => wantedTag === undefined || tag === wantedTag)
      .map((consumer) => {
        const { tag, queue, terms, noAck, prefetchCount, unackedCount, timeoutMs } = consumer;
        return {
          consumer_tag: tag,
          queue: { name: queue.record.name, vhost: queue.record.vhost },
          channel_details: {
            number: channel.id,
            ...peerFields(connection),
            name: channel.name,
            connection_name: connection.name,
            user_provided_name: clientName,
            node,
            user,
          },
          ack_required: !noAck,
          exclusive: terms.isExclusive,
          prefetch_count: prefetchCount,
          link_credit: creditOf.get(tag),
          messages_unacknowledged: unackedCount,
          oldest_unacknowledged_ms: oldestMsOf(consumer),
          message_stats: this.#history.consumers.stats(consumer, options.grids?.msg_rates, CONSUMER_COUNTERS),
          consumer_timeout: timeoutMs ?? queue.rules.consumerTimeoutMs ?? this.#node.context.settings.consumer_timeout,
          arguments: terms.priority === 0 ? {} : { "x-priority": terms.priority },
          subscribed_at: terms.sinceMs,
          active: !queue.rules.isSingleActive,
          activity_status: queue.rules.isSingleActive ? "waiting" : "up",
        };
      });
  }

  #ownerFields(login: ClientLogin): OwnerFields {
    return { node: this.#node.context.settings.node_name, vhost: login.vhost, user: login.user };
  }
}

/** Never null, on which `rabbitmqadmin list` fails. */
function oldestMsOf({ unackedCount, oldestUnackedMs }: DeliveryFigures): number {
  return unackedCount > 0 ? oldestUnackedMs : 0;
}

function peerFields({ name, remote }: ClientConnection): PeerFields {
  return { name, peer_host: remote.host, peer_port: remote.port };
}
