import type { FieldTable } from "../../amqp/field-table.ts";
import { type Binding, type BindingDestination, type ExchangeRecord, isQueue } from "../records.ts";
import { bindingCost } from "../state/quota.ts";
import { encodeArguments } from "../stored-json.ts";

const NO_ARGUMENTS: FieldTable = new Map();

/** A binding in a snapshot. A queue is given by its id, and an exchange by its name. */
export type BindingRow = readonly [source: string, destination: number | string, routingKey: string, table: string];

/** A binding as a vhost holds it. */
export class HeldBinding implements Binding {
  readonly source: ExchangeRecord;
  readonly destination: BindingDestination;
  readonly routingKey: string;
  readonly arguments: FieldTable;
  readonly identity: string;
  /** Its `BindingRow`, as JSON. */
  readonly row: string;
  readonly textBytes: number;
  /** The `BindingPage` that lists it. Undefined once the binding is removed. */
  page: { readonly isEmpty: boolean; remove(binding: HeldBinding): void } | undefined = undefined;

  constructor(binding: Binding) {
    const table = binding.arguments;
    this.source = binding.source;
    this.destination = binding.destination;
    this.routingKey = binding.routingKey;
    this.arguments = table.size === 0 ? NO_ARGUMENTS : table;
    this.identity = identityOf(binding);
    this.row = table.size < 2 ? this.identity : rowOf(binding, table);
    this.textBytes = bindingCost(binding).textBytes;
  }
}

/** As in RabbitMQ, the types of arguments count and their order does not. */
export function identityOf(binding: Binding): string {
  const table = binding.arguments;
  return rowOf(binding, table.size < 2 ? table : new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1))));
}

export function isPresent({ page }: HeldBinding): boolean {
  return page !== undefined;
}

function rowOf({ source, destination, routingKey }: Binding, table: FieldTable): string {
  const target = isQueue(destination) ? destination.id : destination.name;
  return JSON.stringify([source.name, target, routingKey, encodeArguments(table)] satisfies BindingRow);
}
