import { flatMapLazily } from "../primitives/slices.ts";
import type { Channel } from "../protocols/amqp091/channel/channel.ts";
import type { Listener } from "../transport/listener.ts";

/** As RabbitMQ has it, in the API and in metrics alike. */
export function channelName({ session, id }: Channel): string {
  return `${session.name} (${id})`;
}

export function channelsOf({ connections }: Listener): Iterable<Channel> {
  return flatMapLazily(connections, ({ channels }) => channels);
}
