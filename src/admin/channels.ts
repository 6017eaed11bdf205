import { flatMapLazily, mapLazily } from "../primitives/slices.ts";
import type { ClientChannel, ClientConsumer } from "../transport/client.ts";
import type { Listener } from "../transport/listener.ts";

export function channelsOf({ connections }: Listener): Iterable<ClientChannel> {
  return flatMapLazily(connections, ({ channels }) => channels);
}

export function consumersOf(listener: Listener): Iterable<ClientConsumer> {
  return flatMapLazily(channelsOf(listener), ({ deliveries }) => deliveries.consumers.values());
}

/** What stops a consumer. A receiver of AMQP 1.0 has no prefetch: it runs out of link credit or session window. */
export type StallReason = "prefetch" | "credit" | "socket";

/** Each consumer, with the reason for the stall that `stallOf` finds. */
export function stallsOf(
  listener: Listener,
  stallOf: (consumer: ClientConsumer) => ClientConsumer["stall"],
): Iterable<{ consumer: ClientConsumer; reason: StallReason | undefined }> {
  return flatMapLazily(channelsOf(listener), ({ session, deliveries }) =>
    mapLazily(deliveries.consumers.values(), (consumer) => {
      const stall = stallOf(consumer);
      return { consumer, reason: session && stall === "prefetch" ? "credit" : stall };
    }),
  );
}
