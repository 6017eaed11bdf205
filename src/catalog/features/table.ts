import { QUEUE_ARGUMENTS } from "../arguments/table.ts";
import type { Command } from "../commands.ts";
import { DELAYED_EXCHANGE_TYPE, PICKING_EXCHANGE_TYPES } from "../records.ts";
import { DELIVERY_CONTROL_LEVEL } from "./delivery-control.ts";

/** Something that a node of a lower level would judge differently, or could not read. */
export interface Feature {
  /** One above the highest level of the last release. */
  readonly level: number;
  /** As a refusal names it, such as "the exchange type x-delayed-message". */
  readonly name: string;
  /** Queue arguments that lower levels store without looking. Below `level`, every node treats them that way. */
  readonly queueArguments?: readonly string[];
  /** For anything else in the catalog, such as a kind of command or an exchange type. */
  isUsedBy?(command: Command): boolean;
}

/** No command uses it, so a node looks at the cluster's level before it obeys the header. */
const DELIVERY_TIME: Feature = { level: DELIVERY_CONTROL_LEVEL, name: "the header x-opt-delivery-time" };
/** The other commands of shovels do nothing while there is none, and so are never proposed before this one. */
const SHOVELS: Feature = { level: 2, name: "a shovel", isUsedBy: ({ kind }) => kind === "put-shovel" };

/** A node asks for it when such a client connects. Older nodes know neither its messages nor its outcome `modified`. */
export const AMQP_1_0: Feature = { level: 2, name: "AMQP 1.0" };

const EXCHANGE_FEATURES: readonly Feature[] = [DELAYED_EXCHANGE_TYPE, ...PICKING_EXCHANGE_TYPES].map((type) => ({
  level: DELIVERY_CONTROL_LEVEL,
  name: `the exchange type ${type}`,
  isUsedBy: (command) => command.kind === "declare-exchange" && command.type === type,
}));

/**
 * All that is newer than level 1. A new queue command or peer packet needs no more than the row of
 * the argument or command that leads to it. If there is none, its operation calls `requireFeature` with its row.
 */
export const FEATURES: readonly Feature[] = [
  DELIVERY_TIME,
  ...EXCHANGE_FEATURES,
  SHOVELS,
  AMQP_1_0,
  ...argumentFeatures(),
];

/** A row for each queue argument that has a `level`, which covers its key in policies too. */
function* argumentFeatures(): Generator<Feature> {
  for (const [name, { level }] of QUEUE_ARGUMENTS) {
    if (level === undefined) continue;
    yield {
      level,
      name: `the queue argument ${name}`,
      queueArguments: [name],
      isUsedBy: (command) =>
        command.kind === "put-policy" && Object.hasOwn(command.definition, name.slice("x-".length)),
    };
  }
}
