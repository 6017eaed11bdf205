import { asText, type FieldTable } from "../../amqp/field-table.ts";
import { DELAY_HEADER, delayMsOf } from "../../queue/delays/headers.ts";
import { DEFAULT_EXCHANGE } from "../names.ts";
import {
  ALTERNATE_EXCHANGE,
  DELAYED_EXCHANGE_TYPE,
  type ExchangeRecord,
  isQueue,
  type QueueRecord,
} from "../records.ts";
import type { Vhost } from "../topology.ts";
import { holdingQueueNameOf } from "./delayed.ts";
import type { RouteInputs, RoutingNode } from "./matcher.ts";

export interface Route {
  /** Each of them once. */
  readonly queues: QueueRecord[];
  /** More than the keys had a say, such as a header or chance, so the next message with the same keys may go elsewhere. */
  readonly mayVary: boolean;
}

/** Passes on what its source gives, decodes the headers only once, and notes whether anything was asked for. */
class WatchedInputs implements RouteInputs {
  wasAsked = false;
  readonly #source: RouteInputs;
  #headers: FieldTable | undefined;

  constructor(source: RouteInputs) {
    this.#source = source;
  }

  headers(): FieldTable {
    this.wasAsked = true;
    this.#headers ??= this.#source.headers();
    return this.#headers;
  }

  properties(): Buffer {
    this.wasAsked = true;
    return this.#source.properties();
  }

  node(): RoutingNode {
    this.wasAsked = true;
    return this.#source.node();
  }
}

/**
 * Finds the queues for a message. `keys` are its routing key and those in `CC` and `BCC`. `source` is asked only for
 * what matters, and for the headers at most once.
 */
export function route(vhost: Vhost, exchange: ExchangeRecord, keys: readonly string[], source: RouteInputs): Route {
  const distinctKeys = keys.length > 1 ? [...new Set(keys)] : keys;
  if (exchange.name === DEFAULT_EXCHANGE) return { queues: queuesNamed(vhost, distinctKeys), mayVary: false };

  const inputs = new WatchedInputs(source);
  const queues: QueueRecord[] = [];
  // Iterating reaches what is added meanwhile, and each exchange once: chains and cycles need nothing more.
  const reached = [exchange];
  let seen: Set<ExchangeRecord> | undefined;
  const reach = (next: ExchangeRecord): void => {
    seen ??= new Set(reached);
    if (!seen.has(next)) reached.push(next);
    seen.add(next);
  };
  for (const current of reached) {
    if (current.type === DELAYED_EXCHANGE_TYPE && delayMsOf(inputs.headers().get(DELAY_HEADER)) > 0) {
      queues.push(vhost.queues.get(holdingQueueNameOf(current)) as QueueRecord);
      continue;
    }
    let matchedAny = false;
    for (const { destination } of vhost.matcherOf(current)?.match(distinctKeys, inputs) ?? []) {
      matchedAny = true;
      if (isQueue(destination)) queues.push(destination);
      else reach(destination);
    }
    // As in RabbitMQ, a match with another exchange counts, even if that one leads to no queue.
    const alternate = matchedAny ? undefined : alternateOf(vhost, current);
    if (alternate !== undefined) reach(alternate);
  }
  return { queues: queues.length > 1 ? [...new Set(queues)] : queues, mayVary: inputs.wasAsked };
}

function queuesNamed(vhost: Vhost, names: readonly string[]): QueueRecord[] {
  const queues: QueueRecord[] = [];
  for (const name of names) {
    const queue = vhost.queues.get(name);
    if (queue !== undefined && queue.holdsFor === undefined) queues.push(queue);
  }
  return queues;
}

function alternateOf(vhost: Vhost, exchange: ExchangeRecord): ExchangeRecord | undefined {
  const name =
    asText(exchange.arguments.get(ALTERNATE_EXCHANGE)) ?? vhost.policies.of(exchange)?.definition[ALTERNATE_EXCHANGE];
  return typeof name === "string" ? vhost.exchanges.get(name) : undefined;
}
