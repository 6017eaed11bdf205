import type { AmqpValue } from "../../../amqp10/types/value.ts";
import { checkName, checkNotDefaultExchange, checkNotReserved, checkOneOf } from "../../../catalog/names.ts";
import { EXCHANGE_TYPES } from "../../../catalog/records.ts";
import type { ManagementHost } from "./host.ts";
import { BodyFields, checkNoLineBreaks } from "./input.ts";
import { type ManagementResponse, NO_CONTENT } from "./messages.ts";
import { checkFor, refuseDeclare } from "./status.ts";

export async function putExchange(
  { caller }: ManagementHost,
  name: string,
  body: AmqpValue,
): Promise<ManagementResponse> {
  const fields = new BodyFields(body, ["type", "durable", "auto_delete", "internal", "arguments"]);
  const request = {
    name,
    type: fields.text("type") ?? "direct",
    durable: fields.boolean("durable") ?? true,
    autoDelete: fields.boolean("auto_delete") ?? false,
    internal: fields.boolean("internal") ?? false,
    arguments: fields.table("arguments"),
  };
  checkOneOf("the exchange type", request.type, EXCHANGE_TYPES);
  checkExchangeName(name);
  // A built-in exchange may be declared as it is.
  if (!caller.vhost.exchanges.has(name)) checkFor(403, () => checkNotReserved("exchange", name));
  await caller.declareExchange(request).catch((error) => refuseDeclare(error, 409));
  return NO_CONTENT;
}

export async function deleteExchange({ caller }: ManagementHost, name: string): Promise<ManagementResponse> {
  checkExchangeName(name);
  checkFor(403, () => checkNotReserved("exchange", name));
  await caller.deleteExchange(name, false);
  return NO_CONTENT;
}

export function checkExchangeName(name: string): void {
  checkNoLineBreaks(name);
  checkFor(403, () => checkNotDefaultExchange(name));
  checkName("exchange", name);
}
