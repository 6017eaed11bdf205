import type { z } from "zod";
import { refusal } from "../../amqp/errors.ts";
import { exchangePlacementOf, placementOf } from "../../catalog/arguments/declare.ts";
import type { Declaration } from "../../catalog/commands.ts";
import { DEFAULT_EXCHANGE, isReserved } from "../../catalog/names.ts";
import { IMPORTED_HASH, type NamedLimits, type QueueType } from "../../catalog/records.ts";
import type { Broker } from "../broker.ts";
import { declareParameter, declarePolicy, declareUser, declareVhost, grantEverything } from "./declarations.ts";
import { conform } from "./json.ts";
import { isPortable, ROW_SHAPES, type Section, type SectionRow } from "./sections.ts";
import { exchangeTraits, queueTraits } from "./shapes.ts";

/** Global parameters that describe the exporting cluster itself, and are not imported. */
const UNPORTABLE_PARAMETERS = ["internal_cluster_id", IMPORTED_HASH];

export interface ImportOptions {
  /** All that belongs in a vhost goes to this one, and the rest is left out. */
  readonly into?: string;
  /** The user who imports. As in RabbitMQ, it gets every permission in a vhost that is new. */
  readonly user?: string;
}

/** Turns the rows of one import into the catalog's commands. It must be given the vhosts before the queues. */
export class Translator {
  readonly #broker: Broker;
  readonly #options: ImportOptions;
  readonly #defaultTypes = new Map<string, QueueType>();
  readonly #bySection: { readonly [Name in Section]: (row: SectionRow<Name>) => Declaration[] } = {
    users: (row) => [this.#user(row)],
    vhosts: (row) => this.#vhost(row),
    topic_permissions: (row) => [{ kind: "put-topic-permission", ...row, vhost: this.#homeOf(row) }],
    permissions: (row) => [{ kind: "put-permission", ...row, vhost: this.#homeOf(row) }],
    global_parameters: (row) => (UNPORTABLE_PARAMETERS.includes(row.name) ? [] : [{ kind: "put-parameter", ...row }]),
    parameters: (row) => [
      declareParameter(this.#broker.catalog, this.#homeOf(row), row.component, row.name, row.value),
    ],
    policies: (row) => [declarePolicy({ vhost: this.#homeOf(row), name: row.name, isOperator: false }, row)],
    exchanges: (row) => (isPortable(row.name) ? [this.#exchange(row)] : []),
    queues: (row) => (isReserved(row.name) ? [] : [this.#queue(row)]),
    bindings: (row) => this.#binding(row),
  };

  constructor(broker: Broker, options: ImportOptions) {
    this.#broker = broker;
    this.#options = options;
  }

  /** Refuses with an `AmqpError`. */
  translate<Name extends Section>(section: Name, given: unknown): Declaration[] {
    const shape = ROW_SHAPES[section] as z.ZodType as z.ZodType<SectionRow<Name>>;
    return this.#bySection[section](conform(shape, given, "it"));
  }

  #homeOf({ vhost }: { vhost?: string }): string {
    const home = this.#options.into ?? vhost;
    if (home === undefined) throw refusal("it names no vhost: import one vhost's definitions into a vhost");
    return home;
  }

  /** As in RabbitMQ, a user who is listed without a password has none, and the oldest exports have a flag for a tag. */
  #user({ name, administrator, ...fields }: SectionRow<"users">): Declaration {
    return declareUser(this.#broker, name, {
      ...fields,
      password: fields.password ?? "",
      tags: fields.tags ?? (administrator === undefined ? undefined : administrator ? ["administrator"] : []),
      limits: withLimits(this.#broker.catalog.user(name), fields.limits),
    });
  }

  #vhost({ name, ...fields }: SectionRow<"vhosts">): Declaration[] {
    const { user } = this.#options;
    const current = this.#broker.catalog.vhost(name)?.record;
    const [add, update] = declareVhost(name, { ...fields, limits: withLimits(current, fields.limits) });
    if (update.defaultQueueType) this.#defaultTypes.set(name, update.defaultQueueType);
    return [add, update, ...(user === undefined || current ? [] : [grantEverything(name, user)])];
  }

  #exchange(row: SectionRow<"exchanges">): Declaration {
    const traits = exchangeTraits(row);
    const placement = exchangePlacementOf(traits, this.#broker.settings);
    const members = placement && this.#broker.placer.place(placement);
    return { kind: "declare-exchange", vhost: this.#homeOf(row), name: row.name, ...traits, members };
  }

  #queue(row: SectionRow<"queues">): Declaration {
    const { catalog, placer, groups, settings } = this.#broker;
    const vhost = this.#homeOf(row);
    const ownType = this.#defaultTypes.get(vhost) ?? catalog.vhost(vhost)?.record.defaultQueueType;
    const traits = { ...queueTraits(row), defaultType: ownType ?? settings.default_queue_type };
    const members = placer.place(placementOf(traits, settings));
    const { boot } = groups.identity;
    return { kind: "declare-queue", vhost, name: row.name, serverNamed: false, ...traits, members, boot };
  }

  #binding(row: SectionRow<"bindings">): Declaration[] {
    const { source, destination, destination_type: destinationKind, routing_key: routingKey } = row;
    if (source === DEFAULT_EXCHANGE || (destinationKind === "queue" && isReserved(destination))) return [];
    const vhost = this.#homeOf(row);
    return [{ kind: "bind", vhost, source, destinationKind, destination, routingKey, arguments: row.arguments }];
  }
}

/** An import lifts no limit that it does not name. */
function withLimits<Given>(owner: { readonly limits?: NamedLimits<string> } | undefined, given: Given): Given {
  return given && { ...owner?.limits, ...given };
}
