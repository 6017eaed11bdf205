// This node's connections, channels and consumers, in RabbitMQ's fields.

import type { ClientChannel, ClientConnection, ClientLogin } from "../../../transport/client.ts";
import { channelsOf } from "../../channels.ts";
import { channelTotals, type MessageTotal } from "../../message-totals.ts";
import type { NodeView } from "../../node-view.ts";
import type { ChannelRow, ConnectionRow, ConsumerRow, OwnerFields, PeerFields } from "./client-shapes.ts";
import { ERLANG_PROCESS } from "./erlang-fields.ts";
import { heldBy } from "./held-by.ts";
import { Rates } from "./rates.ts";

export class ClientRows {
  readonly #node: NodeView;
  readonly #bytes: Rates<ClientConnection, "recv_oct" | "send_oct">;
  readonly #messages: Rates<ClientChannel, MessageTotal>;

  constructor(node: NodeView) {
    const { clock } = node.context;
    this.#node = node;
    this.#bytes = new Rates(clock, (of: ClientConnection) => ({
      recv_oct: of.receivedBytes,
      send_oct: of.sentBytes,
    }));
    this.#messages = new Rates(clock, channelTotals);
  }

  async sample(): Promise<void> {
    await this.#bytes.sample(this.#node.listener.connections);
    await this.#messages.sample(channelsOf(this.#node.listener));
  }

  connections(connection: ClientConnection, login: ClientLogin): ConnectionRow[] {
    const { local, tls } = connection;
    const row = {
      type: "network",
      ...this.#ownerFields(login),
      ...peerFields(connection),
      protocol: login.protocol,
      state: connection.state,
      held_by: heldBy(connection.holds),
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
      ...this.#bytes.of(connection),
      ...ERLANG_PROCESS,
    };
    return [row];
  }

  channels(connection: ClientConnection, login: ClientLogin): ChannelRow[] {
    return connection.channels.map((channel) => {
      const { id, holds, deliveries, publishing } = channel;
      return {
        name: channel.name,
        number: id,
        ...this.#ownerFields(login),
        connection_details: peerFields(connection),
        state: channel.isClosing ? "closing" : holds.recent ? "flow" : "running",
        held_by: heldBy(holds),
        confirm: publishing.mode !== "plain",
        transactional: publishing.mode === "transaction",
        consumer_count: deliveries.consumers.size,
        prefetch_count: deliveries.consumerPrefetchCount,
        global_prefetch_count: deliveries.sharedPrefetchCount,
        messages_unacknowledged: deliveries.unackedCount,
        messages_unconfirmed: publishing.unconfirmedCount,
        messages_uncommitted: publishing.uncommittedCount,
        pending_raft_commands: publishing.pendingCommands,
        user_who_performed_action: login.user,
        message_stats: this.#messages.of(channel),
        ...ERLANG_PROCESS,
      };
    });
  }

  consumers(connection: ClientConnection, login: ClientLogin, queueName: string | undefined): ConsumerRow[] {
    const { node, user } = this.#ownerFields(login);
    return connection.channels.flatMap((channel) =>
      [...channel.deliveries.consumers.values()]
        .filter(({ queue }) => queueName === undefined || queue.record.name === queueName)
        .map(({ tag, queue, terms, noAck, prefetchCount, unackedCount, timeoutMs }) => ({
          consumer_tag: tag,
          queue: { name: queue.record.name, vhost: queue.record.vhost },
          channel_details: {
            number: channel.id,
            ...peerFields(connection),
            name: channel.name,
            connection_name: connection.name,
            node,
            user,
          },
          ack_required: !noAck,
          exclusive: terms.isExclusive,
          prefetch_count: prefetchCount,
          messages_unacknowledged: unackedCount,
          consumer_timeout: timeoutMs ?? queue.rules.consumerTimeoutMs ?? this.#node.context.settings.consumer_timeout,
          arguments: terms.priority === 0 ? {} : { "x-priority": terms.priority },
          subscribed_at: terms.sinceMs,
          active: !queue.rules.isSingleActive,
          activity_status: queue.rules.isSingleActive ? "waiting" : "up",
        })),
    );
  }

  #ownerFields(login: ClientLogin): OwnerFields {
    return { node: this.#node.context.settings.node_name, vhost: login.vhost, user: login.user };
  }
}

function peerFields({ name, remote }: ClientConnection): PeerFields {
  return { name, peer_host: remote.host, peer_port: remote.port };
}
