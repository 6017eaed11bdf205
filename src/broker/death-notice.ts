// What a message is told of its deaths, in the headers that RabbitMQ writes.
import { asText, exactInteger, type FieldTable, type FieldValue, tableField } from "../amqp/field-table.ts";
import type { Death } from "../queue/rules.ts";

/** Only a message that passes ever new queues gets this far. Its oldest deaths are then forgotten. */
const MAX_DEATHS = 256;

export interface Circumstance {
  readonly queue: string;
  readonly death: Death;
  readonly wallMs: number;
  readonly exchange: Buffer;
  readonly routingKeys: readonly FieldValue[];
  readonly expiration: Buffer | undefined;
}

/** Puts this death first in `x-death`. Another for the same reason in the same queue only counts up. */
export function recordDeath(headers: FieldTable, circumstance: Circumstance): void {
  const { queue, death, exchange } = circumstance;
  const earlier = deathsIn(headers);
  const same = earlier.find((entry) => asText(entry.get("queue")) === queue && asText(entry.get("reason")) === death);
  const latest = same ?? entryFor(circumstance);
  latest.set("count", { type: "long", value: BigInt.asIntN(64, (exactInteger(same?.get("count")) ?? 0n) + 1n) });
  const all = [latest, ...earlier.filter((entry) => entry !== same)].slice(0, MAX_DEATHS);
  headers.set("x-death", { type: "array", value: all.map(tableField) });
  for (const end of headers.has("x-first-death-queue") ? ["last"] : ["first", "last"]) {
    headers.set(`x-${end}-death-queue`, text(queue));
    headers.set(`x-${end}-death-reason`, text(death));
    headers.set(`x-${end}-death-exchange`, text(exchange));
  }
}

/** The queues in which the message has died since a consumer last rejected it. To go there again would be a cycle. */
export function queuesInCycle(headers: FieldTable): Set<string | undefined> {
  const deaths = deathsIn(headers);
  const rejectedAt = deaths.findIndex((entry) => asText(entry.get("reason")) === "rejected");
  return new Set(
    deaths.slice(0, rejectedAt === -1 ? undefined : rejectedAt).map((entry) => asText(entry.get("queue"))),
  );
}

function deathsIn(headers: FieldTable): FieldTable[] {
  const field = headers.get("x-death");
  return field?.type === "array" ? field.value.flatMap((entry) => (entry.type === "table" ? [entry.value] : [])) : [];
}

function entryFor({ queue, death, wallMs, exchange, routingKeys, expiration }: Circumstance): FieldTable {
  const entry: FieldTable = new Map([
    ["reason", text(death)],
    ["queue", text(queue)],
    ["time", { type: "timestamp", value: BigInt(Math.floor(wallMs / 1000)) }],
    ["exchange", text(exchange)],
    ["routing-keys", { type: "array", value: [...routingKeys] }],
  ]);
  return expiration ? entry.set("original-expiration", text(expiration)) : entry;
}

function text(value: string | Buffer): FieldValue {
  return { type: "longstr", value: Buffer.from(value) };
}
