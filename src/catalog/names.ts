import { AmqpError } from "../amqp/errors.ts";
import { SHORT_STRING_MAX_BYTES } from "../amqp/frames.ts";

export const DEFAULT_EXCHANGE = "";

export type ResourceKind = "queue" | "exchange";

/** How reply texts refer to a queue or an exchange. */
export function describe(kind: ResourceKind, resource: { vhost: string; name: string }): string {
  return `${kind} '${resource.name}' in vhost '${resource.vhost}'`;
}

/** RabbitMQ drops these from names that it declares, deletes, binds or unbinds, and from no others. */
export function stripLineBreaks(name: string): string {
  return name.replace(/[\r\n]/g, "");
}

export function isReserved(name: string): boolean {
  return name.startsWith("amq.");
}

export function checkNotReserved(kind: ResourceKind, name: string): void {
  if (isReserved(name)) {
    throw new AmqpError("ACCESS_REFUSED", `${kind} name '${name}' contains reserved prefix 'amq.*'`);
  }
}

export function checkNotDefaultExchange(name: string): void {
  if (name === DEFAULT_EXCHANGE) {
    throw new AmqpError("ACCESS_REFUSED", "operation not permitted on the default exchange");
  }
}

/** Names also arrive by other ways than AMQP, and must still fit its frames. */
export function checkFitsShortString(subject: string, text: string): void {
  if (Buffer.byteLength(text) > SHORT_STRING_MAX_BYTES) {
    throw new AmqpError("PRECONDITION_FAILED", `${subject} is longer than ${SHORT_STRING_MAX_BYTES} bytes: '${text}'`);
  }
}

export function checkName(
  kind: ResourceKind | "vhost" | "user" | "policy" | "parameter" | "shovel",
  name: string,
): void {
  if (name === "") throw new AmqpError("PRECONDITION_FAILED", `${kind} name is empty`);
  checkFitsShortString(`${kind} name`, name);
}

export function checkOneOf(subject: string, given: string, choices: readonly string[]): void {
  if (!choices.includes(given)) {
    throw new AmqpError("PRECONDITION_FAILED", `${subject} must be one of ${choices.join(", ")}, not '${given}'`);
  }
}
