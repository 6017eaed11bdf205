import type { Address } from "../platform/network/network.ts";
import type { NodeView } from "./node-view.ts";

/** Both versions of AMQP are served on the same ports. */
const PROTOCOL_ALIASES: ReadonlyMap<string, string> = new Map([
  ...["amqp091", "amqp0-9-1", "amqp10", "amqp1.0", "amqp1-0", "amqp1_0"].map((name) => [name, "amqp"] as const),
  ["amqps", "amqp/ssl"],
  ["prometheus", "http/prometheus"],
]);

export interface OpenPort extends Address {
  /** As RabbitMQ names it, such as `amqp/ssl` or `clustering`. */
  readonly protocol: string;
}

export function listenersOf({ listener, httpPorts, broker }: NodeView): OpenPort[] {
  const { address } = broker.groups.admission.own;
  const ports: [string, Address][] = [...listener.ports, ...httpPorts];
  if (address) ports.push(["clustering", address]);
  return ports.map(([protocol, { host, port }]) => ({ protocol, host, port }));
}

/** The listeners' name for a protocol, of which a health check may be given another. */
export function protocolNamed(name: string): string {
  return PROTOCOL_ALIASES.get(name) ?? name;
}
