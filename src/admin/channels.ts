import type { Channel } from "../connection/channel.ts";
import type { Listener } from "../connection/listener.ts";
import { flatMapLazily } from "../platform/slices.ts";

/** As RabbitMQ has it, in the API and in metrics alike. */
export function channelName({ session, id }: Channel): string {
  return `${session.name} (${id})`;
}

export function channelsOf({ connections }: Listener): Iterable<Channel> {
  return flatMapLazily(connections, ({ channels }) => channels);
}
