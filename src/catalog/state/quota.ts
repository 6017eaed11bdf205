import { AmqpError } from "../../amqp/errors.ts";
import { encodeBareTable } from "../../amqp/field-table-codec.ts";
import type { Binding, ExchangeRecord, QueueRecord, VhostRecord } from "../records.ts";

// The limits are for the whole cluster. They are not settings, because every replica must refuse the same commands.
const COUNT_LIMITS = {
  vhost: 10_000,
  user: 100_000,
  exchange: 1_000_000,
  queue: 1_000_000,
  binding: 2_000_000,
  permission: 1_000_000,
  policy: 100_000,
  parameter: 10_000,
  shovel: 1000,
};
const TEXT_LIMIT_MIB = 256;

/** What one object takes of the quota: one of its kind's count, and the bytes of its names and arguments. */
export interface Cost {
  readonly kind: keyof typeof COUNT_LIMITS;
  readonly textBytes: number;
}

/** Bounds the catalog, all of which every node keeps in memory and writes into each snapshot. */
export class Quota {
  readonly #counts = {
    vhost: 0,
    user: 0,
    exchange: 0,
    queue: 0,
    binding: 0,
    permission: 0,
    policy: 0,
    parameter: 0,
    shovel: 0,
  };
  #textBytes = 0;
  #whole: Quota | undefined;

  /** Returns a quota that passes its charges on to this one and sums them, so that a vhost can refund all at once. */
  part(): Quota {
    const part = new Quota();
    part.#whole = this;
    return part;
  }

  countOf(kind: Cost["kind"]): number {
    return this.#counts[kind];
  }

  copy(): Quota {
    const copy = new Quota();
    Object.assign(copy.#counts, this.#counts);
    copy.#textBytes = this.#textBytes;
    return copy;
  }

  /** `replaced` is the cost of an object that gives way to the new one. */
  checkRoomFor({ kind, textBytes }: Cost, replaced?: Cost): void {
    const whole = this.#whole ?? this;
    if (replaced === undefined && whole.#counts[kind] >= COUNT_LIMITS[kind]) {
      throw new AmqpError(
        "PRECONDITION_FAILED",
        `cannot add ${kind}: ${kind} limit (${COUNT_LIMITS[kind]}) is reached`,
      );
    }
    if (whole.#textBytes + textBytes - (replaced?.textBytes ?? 0) > TEXT_LIMIT_MIB * 2 ** 20) {
      throw new AmqpError(
        "PRECONDITION_FAILED",
        `cannot add ${kind}: the limit on all names and arguments together (${TEXT_LIMIT_MIB} MiB) is reached`,
      );
    }
  }

  charge({ kind, textBytes }: Cost): void {
    this.#add(kind, 1, textBytes);
  }

  /** `cost` is that of all `count` objects together. */
  refund({ kind, textBytes }: Cost, count: number = 1): void {
    this.#add(kind, -count, -textBytes);
  }

  refundAll(): void {
    for (const kind of Object.keys(COUNT_LIMITS) as Cost["kind"][]) {
      this.#add(kind, -this.#counts[kind], -this.#textBytes);
    }
  }

  #add(kind: Cost["kind"], count: number, textBytes: number): void {
    this.#counts[kind] += count;
    this.#textBytes += textBytes;
    if (this.#whole) this.#whole.#add(kind, count, textBytes);
  }
}

export function vhostCost(vhost: VhostRecord): Cost {
  return { kind: "vhost", textBytes: sizeOf(JSON.stringify(vhost)) };
}

export function exchangeCost(exchange: ExchangeRecord): Cost {
  return { kind: "exchange", textBytes: sizeOf(exchange.vhost, exchange.name, encodeBareTable(exchange.arguments)) };
}

export function queueCost(queue: QueueRecord): Cost {
  return { kind: "queue", textBytes: sizeOf(queue.vhost, queue.name, encodeBareTable(queue.arguments)) };
}

export function bindingCost({ source, destination, routingKey, arguments: table }: Binding): Cost {
  return {
    kind: "binding",
    textBytes: sizeOf(
      source.vhost,
      source.name,
      destination.name,
      routingKey,
      table.size > 0 ? encodeBareTable(table) : "",
    ),
  };
}

function sizeOf(...parts: (string | Buffer)[]): number {
  return parts.reduce((sumBytes, part) => sumBytes + Buffer.byteLength(part), 0);
}
