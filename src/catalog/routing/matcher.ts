import type { FieldTable } from "../../amqp/field-table.ts";
import type { Random } from "../../platform/random.ts";
import type { Binding } from "../records.ts";

/** The node on which a message is routed. */
export interface RoutingNode {
  readonly member: string;
  readonly random: Random;
}

/** What a route may depend on besides the message's keys. A route that has asked for any of it is not reused. */
export interface RouteInputs {
  headers(): FieldTable;
  /** As they are on the wire. */
  properties(): Buffer;
  node(): RoutingNode;
}

/** One exchange's bindings, indexed as its type needs. */
export interface Matcher {
  /** It picks one binding among all, so a removed binding must be out of it before the next message comes. */
  readonly picksOne?: boolean;
  add(binding: Binding): void;
  remove(binding: Binding): void;
  /** Each binding that a message satisfies, once. No key comes twice, and the first is the routing key. */
  match(keys: readonly string[], inputs: RouteInputs): Iterable<Binding>;
}
