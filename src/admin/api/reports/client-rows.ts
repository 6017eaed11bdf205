// This node's connections, channels and consumers, in RabbitMQ's fields.

import type { Channel } from "../../../protocols/amqp091/channel/channel.ts";
import type { Connection } from "../../../protocols/amqp091/connection.ts";
import type { Session } from "../../../protocols/amqp091/session.ts";
import { channelName, channelsOf } from "../../channels.ts";
import { channelTotals, type MessageTotal } from "../../message-totals.ts";
import type { NodeView } from "../../node-view.ts";
import type { ChannelRow, ConnectionRow, ConsumerRow, Whence, Whose } from "./client-shapes.ts";
import { ERLANG_PROCESS } from "./erlang-fields.ts";
import { heldBy } from "./held-by.ts";
import { Rates } from "./rates.ts";

export class ClientRows {
  readonly #node: NodeView;
  readonly #bytes: Rates<Connection, "recv_oct" | "send_oct">;
  readonly #messages: Rates<Channel, MessageTotal>;

  constructor(node: NodeView) {
    const { clock } = node.context;
    this.#node = node;
    this.#bytes = new Rates(clock, (of: Connection) => ({
      recv_oct: of.receivedBytes,
      send_oct: of.session?.outbox.sentBytes ?? 0,
    }));
    this.#messages = new Rates(clock, channelTotals);
  }

  async sample(): Promise<void> {
    await this.#bytes.sample(this.#node.listener.connections);
    await this.#messages.sample(channelsOf(this.#node.listener));
  }

  connections(connection: Connection, session: Session): ConnectionRow[] {
    const { local, tls } = connection;
    const { connection_name: ownName } = session.clientProperties;
    const row = {
      type: "network",
      ...this.#whose(session),
      ...whence(connection),
      protocol: "AMQP 0-9-1",
      state: connection.state,
      held_by: heldBy(connection.holds),
      host: local.host,
      port: local.port,
      ssl: tls.encryption !== undefined,
      ssl_protocol: tls.encryption?.protocol.toLowerCase() ?? "",
      ssl_cipher: tls.encryption?.cipher ?? "",
      peer_cert_subject: tls.certificate?.distinguishedName ?? "",
      auth_mechanism: session.mechanism,
      channels: connection.channels.length,
      channel_max: session.channelMax,
      frame_max: session.frameMax,
      timeout: session.heartbeatSeconds,
      connected_at: session.openedAtMs,
      client_properties: session.clientProperties,
      user_provided_name: typeof ownName === "string" ? ownName : undefined,
      send_pend: session.outbox.pendingBytes,
      user_who_performed_action: session.caller.user.name,
      ...this.#bytes.of(connection),
      ...ERLANG_PROCESS,
    };
    return [row];
  }

  channels(connection: Connection, session: Session): ChannelRow[] {
    return connection.channels.map((channel) => {
      const { id, holds, deliveries, publisher } = channel;
      return {
        name: channelName(channel),
        number: id,
        ...this.#whose(session),
        connection_details: whence(connection),
        state: channel.state !== "open" ? "closing" : holds.recent ? "flow" : "running",
        held_by: heldBy(holds),
        confirm: publisher.senders.receipts !== undefined,
        transactional: channel.transaction !== undefined,
        consumer_count: deliveries.consumers.size,
        prefetch_count: deliveries.consumerPrefetchCount,
        global_prefetch_count: deliveries.sharedPrefetch.limit,
        messages_unacknowledged: deliveries.unacked.count,
        messages_unconfirmed: channel.confirms?.unconfirmedCount ?? 0,
        messages_uncommitted: channel.transaction?.messageCount ?? 0,
        pending_raft_commands: publisher.senders.pendingCommands,
        user_who_performed_action: session.caller.user.name,
        message_stats: this.#messages.of(channel),
        ...ERLANG_PROCESS,
      };
    });
  }

  consumers(connection: Connection, session: Session, queueName: string | undefined): ConsumerRow[] {
    const { node, user } = this.#whose(session);
    return connection.channels.flatMap((channel) =>
      [...channel.deliveries.consumers.values()]
        .filter(({ queue }) => queueName === undefined || queue.record.name === queueName)
        .map(({ tag, queue, terms, noAck, prefetch, timeoutMs }) => ({
          consumer_tag: tag,
          queue: { name: queue.record.name, vhost: queue.record.vhost },
          channel_details: {
            number: channel.id,
            ...whence(connection),
            name: channelName(channel),
            connection_name: connection.name,
            node,
            user,
          },
          ack_required: !noAck,
          exclusive: terms.isExclusive,
          prefetch_count: prefetch.limit,
          messages_unacknowledged: prefetch.held,
          consumer_timeout: timeoutMs ?? queue.rules.consumerTimeoutMs ?? this.#node.context.settings.consumer_timeout,
          arguments: terms.priority === 0 ? {} : { "x-priority": terms.priority },
          subscribed_at: terms.sinceMs,
          active: !queue.rules.isSingleActive,
          activity_status: queue.rules.isSingleActive ? "waiting" : "up",
        })),
    );
  }

  #whose({ caller }: Session): Whose {
    return { node: this.#node.context.settings.node_name, vhost: caller.vhostName, user: caller.user.name };
  }
}

function whence({ name, remote }: Connection): Whence {
  return { name, peer_host: remote.host, peer_port: remote.port };
}
