import type { Channel } from "../connection/channel.ts";

/** As RabbitMQ has it, in the API and in metrics alike. */
export function channelName({ session, id }: Channel): string {
  return `${session.name} (${id})`;
}
