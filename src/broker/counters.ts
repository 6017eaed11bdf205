import type { ExchangeRecord, QueueType } from "../catalog/records.ts";
import { Histogram } from "../primitives/histogram.ts";
import type { Death } from "../queue/rules.ts";

function byDeath(): Record<Death, number> {
  return { rejected: 0, expired: 0, maxlen: 0, delivery_limit: 0 };
}

/** The deliveries of one channel, or of one type of queue. */
export class DeliveryCounts {
  consumeAutoAck = 0;
  consumeManualAck = 0;
  getAutoAck = 0;
  getManualAck = 0;
  getEmpty = 0;
  redelivered = 0;
  acknowledged = 0;
}

/** The messages that this node's clients of one protocol have sent and received. */
export class MessageCounters {
  received = 0;
  receivedToConfirm = 0;
  routed = 0;
  confirmed = 0;
  unroutableDropped = 0;
  unroutableReturned = 0;
  readonly deliveries: Record<QueueType, DeliveryCounts> = {
    classic: new DeliveryCounts(),
    quorum: new DeliveryCounts(),
  };
  readonly messageBytes = new Histogram([1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 5e7, 1e8]);
}

/** The deaths in one type of queue. */
class DeathCounters {
  readonly deadLettered = byDeath();
  /** Dropped because their queue has no dead-letter exchange. */
  readonly discarded = byDeath();
  deadLettersConfirmed = 0;
}

/** What this node's clients have published to one exchange. */
export class ExchangeCounts {
  received = 0;
  /** Once for each queue that a message went to. */
  routed = 0;
}

/** What has happened on this node since it started. Plain fields, which the metrics read when they are scraped. */
export class Counters {
  connectionsOpened = 0;
  connectionsClosed = 0;
  channelsOpened = 0;
  channelsClosed = 0;
  /** By protocol. Over HTTP, each request logs in. */
  readonly logins = {
    amqp091: { succeeded: 0, failed: 0 },
    amqp10: { succeeded: 0, failed: 0 },
    http: { succeeded: 0, failed: 0 },
  };
  /** By protocol. What the HTTP API and the broker itself send counts as AMQP 0-9-1. */
  readonly messages = { amqp091: new MessageCounters(), amqp10: new MessageCounters() };
  queuesDeclared = 0;
  rejected = 0;
  /** What a rule has removed for good, by reason. */
  readonly dropped = {
    ...byDeath(),
    dead_letter_unroutable: 0,
    dead_letter_cycle: 0,
    duplicate: 0,
    queue_expired: 0,
    reply_not_taken: 0,
  };
  readonly deaths: Record<QueueType, DeathCounters> = { classic: new DeathCounters(), quorum: new DeathCounters() };
  readonly exchanges = new WeakMap<ExchangeRecord, ExchangeCounts>();

  ofExchange(exchange: ExchangeRecord): ExchangeCounts {
    const counts = this.exchanges.get(exchange) ?? new ExchangeCounts();
    this.exchanges.set(exchange, counts);
    return counts;
  }
}
