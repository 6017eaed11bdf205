import type { EventTraits, EventType } from "./event-types.ts";

/** Who asked for something, and from where. Its fields are named as the log and the API show them. */
export interface Actor {
  readonly user: string;
  /** `HTTP`, or the protocol of the connection, such as `AMQP 0-9-1`. */
  readonly protocol: string;
  /** The host and port that the request came from. */
  readonly address?: string;
  readonly connection_name?: string;
  /** The `X-Forwarded-For` of an HTTP request. Only a proxy that overwrites it makes it trustworthy. */
  readonly forwarded_for?: string;
}

type DetailValue = string | number | boolean | undefined;
export type EventDetails = Readonly<
  Record<string, DetailValue | readonly string[] | Readonly<Record<string, DetailValue>>>
>;

/** What is known of something that has happened. None of it may be a secret, since it is logged as it is. */
export interface EventFacts {
  /** Without one, the broker did it by itself. */
  readonly by?: Actor;
  readonly vhost?: string;
  /** The name of the queue, user, node or other object that it happened to. */
  readonly subject?: string;
  /** Keys are in snake case. A summary of routine events adds up their `messages`. */
  readonly details?: EventDetails;
  /** It is harmless and may happen thousands of times a second, so it is only counted when many come. */
  readonly isRoutine?: boolean;
}

/** An event as `GET /api/events` shows it. */
export interface BrokerEvent {
  /** Unique in the cluster. A summary keeps its id while its count grows. */
  readonly id: string;
  /** In milliseconds since 1970. A summary has that of the last event that it counts. */
  readonly timestamp: number;
  /** The node that recorded it. */
  readonly node: string;
  readonly type: EventType;
  readonly level: EventTraits["level"];
  readonly message: string;
  readonly vhost: string | null;
  readonly subject: string | null;
  readonly by: Actor | null;
  readonly details: EventDetails;
  /** How many events it stands for. A summary has a `vhost`, `subject` or `by` only if they all have the same. */
  readonly count: number;
}
