import { AmqpError } from "../../amqp/errors.ts";
import { DEFAULT_EXCHANGE, describe, type ResourceKind } from "../../catalog/names.ts";
import type { Access, ExchangeRecord, TopicAccess, UserRecord } from "../../catalog/records.ts";
import { routingTypeOf } from "../../catalog/routing/delayed.ts";
import type { Vhost } from "../../catalog/topology.ts";

/** What permissions call the exchange that has no name. */
const DEFAULT_EXCHANGE_ALIAS = "amq.default";

/**
 * Whoever has logged in, and what they may do. Ask this, and never look the name up in the catalog: a token's user is
 * not there, and a user of the same name who is there has other tags and permissions.
 */
export interface Principal extends Pick<UserRecord, "name" | "tags" | "limits"> {
  /** Where its tags and permissions come from. */
  readonly source: "catalog" | "token" | "node";
  /** Why the login no longer counts, if so. */
  readonly revocation: string | undefined;
  /** Whether time alone has ended the login. Nothing announces that, so whoever keeps a login for long must ask. */
  readonly hasExpired: boolean;
  mayEnter(vhost: Vhost): boolean;
  permits(vhost: Vhost, access: Access, name: string): boolean;
  /** Whether it has this access to any name at all. */
  permitsAny(vhost: Vhost, access: Access): boolean;
  /** Returns the first of the routing keys that it may not use with this topic exchange. */
  refusedKey(vhost: Vhost, access: TopicAccess, exchange: string, keys: readonly string[]): string | undefined;
}

export function checkPermits(user: Principal, vhost: Vhost, access: Access, kind: ResourceKind, given: string): void {
  const name = kind === "exchange" && given === DEFAULT_EXCHANGE ? DEFAULT_EXCHANGE_ALIAS : given;
  if (!user.permits(vhost, access, name)) throw refusal(access, describe(kind, { vhost: vhost.name, name }), user);
}

export function checkPermitsTopic(
  user: Principal,
  vhost: Vhost,
  access: TopicAccess,
  exchange: ExchangeRecord,
  keys: readonly string[],
): void {
  if (routingTypeOf(exchange) !== "topic") return;
  const refused = user.refusedKey(vhost, access, exchange.name, keys);
  if (refused !== undefined) throw refusal(access, `topic '${refused}' in ${describe("exchange", exchange)}`, user);
}

function refusal(access: Access, resource: string, { name }: Principal): AmqpError {
  return new AmqpError("ACCESS_REFUSED", `${access} access to ${resource} refused for user '${name}'`);
}
