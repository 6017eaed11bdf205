import { flatMapLazily } from "../primitives/slices.ts";
import type { ClientChannel, ClientConsumer } from "../transport/client.ts";
import type { Listener } from "../transport/listener.ts";

export function channelsOf({ connections }: Listener): Iterable<ClientChannel> {
  return flatMapLazily(connections, ({ channels }) => channels);
}

export function consumersOf(listener: Listener): Iterable<ClientConsumer> {
  return flatMapLazily(channelsOf(listener), ({ deliveries }) => deliveries.consumers.values());
}
