import type { FastifyRequest } from "fastify";
import { Caller } from "../../broker/access/caller.ts";
import type { Principal } from "../../broker/access/principal.ts";
import type { Broker } from "../../broker/broker.ts";
import type { Actor } from "../../broker/events/event.ts";
import { DEFAULT_EXCHANGE } from "../../catalog/names.ts";
import type { Vhost } from "../../catalog/topology.ts";
import { endpointsOf, formatAddress } from "../../platform/network/network.ts";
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
export class Requester {
  readonly user: Principal;
  /** Who this is in the record of events. */
  readonly actor: Actor;
  readonly #broker: Broker;
  readonly #params: Readonly<Record<string, string | undefined>>;

  constructor(broker: Broker, user: Principal, { params, socket, headers }: FastifyRequest) {
    this.#broker = broker;
    this.user = user;
    this.actor = {
      user: user.name,
      protocol: "HTTP",
      address: formatAddress(endpointsOf(socket).remote),
      forwarded_for: headers["x-forwarded-for"]?.toString(),
    };
    this.#params = params as Record<string, string>;
  }

  /** Who is granted everything in a vhost that this request makes. Only a user of the catalog has permissions there. */
  get grantee(): string | undefined {
    return this.user.source === "catalog" ? this.user.name : undefined;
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

  /** The default exchange's name is empty, which a path cannot hold, so a path calls it `amq.default`. */
  exchangeName(param: string = "exchange"): string {
    const name = this.param(param);
    return name === "amq.default" ? DEFAULT_EXCHANGE : name;
  }

  /** What the path names, for an error message, such as `queue 'jobs' in vhost '/'`. */
  get subject(): string {
    const named = Object.entries(this.#params).map(([param, value]) => `${param} '${value}'`);
    return named.reverse().join(" in ");
  }

  /** The vhost that the path names. The user needs a permission in it, or the tag that opens all vhosts. */
  vhost(tagForAll: Tag = "monitoring"): Vhost {
    const name = this.param("vhost");
    const vhost = found(this.#broker.catalog.vhost(name), `vhost '${name}'`);
    if (this.#reaches(vhost, tagForAll)) return vhost;
    throw new HttpError(401, `access to vhost '${name}' refused for user '${this.user.name}'`);
  }

  /** The path's vhost, or all that the user may see if it names none. */
  vhosts(tagForAll: Tag = "monitoring"): Vhost[] {
    if (this.has("vhost")) return [this.vhost(tagForAll)];
    return [...this.#broker.catalog.vhosts()].filter((vhost) => this.#reaches(vhost, tagForAll));
  }

  /** The user as a client of the path's vhost. What it does then needs the same permissions as over AMQP, whatever its tags. */
  caller(): Caller {
    const caller = new Caller(this.#broker, this.user, this.vhost().name, this.actor);
    caller.checkMayEnter();
    return caller;
  }

  #reaches(vhost: Vhost, tagForAll: Tag): boolean {
    return this.is(tagForAll) || this.user.mayEnter(vhost);
  }
}

/** The options of a route that is open to users with this tag. Any other route is for administrators alone. */
export function openTo(tag: Tag): { config: { tag: Tag } } {
  return { config: { tag } };
}
