import type { Clock } from "../platform/clock.ts";
import type { Address } from "../platform/network/network.ts";

/** A message is in a loop when it has been requeued so often, and for so long. Less is an ordinary retry. */
const LOOP = { times: 10, durationMs: 10_000 } as const;
/** A message that has come back so often is no longer given up for an older one. */
const SUSPECT_TIMES = 3;
/** A message is taken to be gone after three of its usual pauses, within these bounds. */
const EXPIRY = { leastMs: 10_000, mostMs: 30_000 } as const;

export interface RequeuingClient {
  readonly name: string;
  readonly connectionName: string | undefined;
  readonly remote: Address;
  readonly user: string;
}

export interface RequeuedMessage {
  readonly queueId: number;
  readonly id: number;
  readonly firstMs: number;
  lastMs: number;
  times: number;
  /** The first that requeued it, or a later connection with the same `connection_name`. */
  client: RequeuingClient;
  hasOtherClients: boolean;
}

/**
 * Finds messages that this node's clients requeue again and again, by a nack or by going away. It follows one message
 * of each queue, the oldest that is being requeued: a message in a loop soon is that one, since the others get done.
 */
export class RequeueLoops {
  readonly #clock: Pick<Clock, "nowMs">;
  /** By queue id. */
  readonly #followed = new Map<number, RequeuedMessage>();

  constructor(clock: Pick<Clock, "nowMs">) {
    this.#clock = clock;
  }

  /** The messages that are in a loop now. */
  get current(): RequeuedMessage[] {
    this.prune();
    return [...this.#followed.values()].filter(
      ({ times, firstMs, lastMs }) => times >= LOOP.times && lastMs - firstMs >= LOOP.durationMs,
    );
  }

  /** A client has requeued `count` messages, whose ids rise from `firstId`. */
  note(queueId: number, firstId: number, count: number, client: RequeuingClient): void {
    const nowMs = this.#clock.nowMs();
    const message = this.#followed.get(queueId);
    if (!message || isGone(message, nowMs) || (firstId + count <= message.id && message.times < SUSPECT_TIMES)) {
      const first = { queueId, id: firstId, firstMs: nowMs, lastMs: nowMs, times: 1, client, hasOtherClients: false };
      this.#followed.set(queueId, first);
    } else if (firstId <= message.id && message.id < firstId + count) {
      message.times++;
      message.lastMs = nowMs;
      if (client.connectionName === message.client.connectionName) message.client = client;
      else message.hasOtherClients = true;
    }
  }

  /** Forgets the messages that no longer come back. */
  prune(): void {
    const nowMs = this.#clock.nowMs();
    for (const [queueId, message] of this.#followed) if (isGone(message, nowMs)) this.#followed.delete(queueId);
  }
}

function isGone({ times, firstMs, lastMs }: RequeuedMessage, nowMs: number): boolean {
  const expiryMs = times === 1 ? EXPIRY.mostMs : (3 * (lastMs - firstMs)) / (times - 1);
  return nowMs - lastMs > Math.min(EXPIRY.mostMs, Math.max(EXPIRY.leastMs, expiryMs));
}
