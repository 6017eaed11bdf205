import { Caller } from "../../broker/access/caller.ts";
import type { Broker } from "../../broker/broker.ts";
import { DEFAULT_EXCHANGE } from "../../catalog/names.ts";
import type { UserRecord } from "../../catalog/records.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { found, HttpError } from "./errors.ts";

/** For each level of access, the tags that give it. */
const TAGS_THAT_GIVE = {
  management: ["management", "policymaker", "monitoring", "administrator"],
  policymaker: ["policymaker", "administrator"],
  monitoring: ["monitoring", "administrator"],
  administrator: ["administrator"],
} as const;

export type Tag = keyof typeof TAGS_THAT_GIVE;

/** The user behind one request, and what its path names, as far as that user may reach it. */
export class Visitor {
  readonly user: UserRecord;
  readonly #broker: Broker;
  readonly #params: Readonly<Record<string, string | undefined>>;

  constructor(broker: Broker, user: UserRecord, params: unknown) {
    this.#broker = broker;
    this.user = user;
    this.#params = params as Record<string, string>;
  }

  is(tag: Tag): boolean {
    return TAGS_THAT_GIVE[tag].some((given) => this.user.tags.includes(given));
  }

  require(tag: Tag): void {
    if (!this.is(tag)) throw new HttpError(401, `Not ${tag === "monitoring" ? "monitor" : tag} user`);
  }

  has(param: string): boolean {
    return this.#params[param] !== undefined;
  }

  param(name: string): string {
    return this.#params[name] ?? "";
  }

  /** A path cannot hold the default exchange's own name. */
  exchangeName(param: string = "exchange"): string {
    const name = this.param(param);
    return name === "amq.default" ? DEFAULT_EXCHANGE : name;
  }

  /** What the path names, in words. */
  get subject(): string {
    const named = Object.entries(this.#params).map(([param, value]) => `${param} '${value}'`);
    return named.reverse().join(" in ");
  }

  /** The path's vhost. It takes a permission there, or else the tag `overseer`. */
  vhost(overseer: Tag = "monitoring"): Vhost {
    const name = this.param("vhost");
    const vhost = found(this.#broker.catalog.vhost(name), `vhost '${name}'`);
    if (this.#reaches(vhost, overseer)) return vhost;
    throw new HttpError(401, `access to vhost '${name}' refused for user '${this.user.name}'`);
  }

  /** The path's vhost, or all within reach if it names none. */
  vhosts(overseer: Tag = "monitoring"): Vhost[] {
    if (this.has("vhost")) return [this.vhost(overseer)];
    return [...this.#broker.catalog.vhosts()].filter((vhost) => this.#reaches(vhost, overseer));
  }

  /** For what a client could do over AMQP. It takes the same permissions, whatever the user's tags. */
  caller(): Caller {
    const caller = new Caller(this.#broker, this.user, this.vhost().name);
    caller.checkMayEnter();
    return caller;
  }

  #reaches({ permissions }: Vhost, overseer: Tag): boolean {
    return this.is(overseer) || permissions.get(this.user.name) !== undefined;
  }
}

/** The options of a route that takes less than an administrator. */
export function openTo(tag: Tag): { config: { tag: Tag } } {
  return { config: { tag } };
}
