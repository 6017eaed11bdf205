import { AmqpError } from "../amqp/errors.ts";
import { DEFAULT_EXCHANGE, describe, type ResourceKind } from "./names.ts";
import { NamePattern } from "./patterns/pattern.ts";
import {
  type Access,
  type ExchangeRecord,
  type Permission,
  type TopicAccess,
  type TopicPermission,
  topicPermissionKey,
} from "./records.ts";
import { routingTypeOf } from "./routing/delayed.ts";
import type { Vhost } from "./topology.ts";

type AnyPermission = Permission | TopicPermission;

/** What permissions call the exchange that has no name. */
const DEFAULT_EXCHANGE_ALIAS = "amq.default";

const compiled = new WeakMap<AnyPermission, Partial<Record<Access, NamePattern>>>();

/** Compiles a permission's patterns once. Throws a refusal if one of them cannot be used. */
export function patternsOf(permission: AnyPermission): Partial<Record<Access, NamePattern>> {
  let patterns = compiled.get(permission);
  if (patterns) return patterns;
  const compile = (source: string): NamePattern =>
    NamePattern.of(("exchange" in permission ? expand(source, permission) : source) || "^$");
  patterns = { write: compile(permission.write), read: compile(permission.read) };
  if ("configure" in permission) patterns.configure = compile(permission.configure);
  compiled.set(permission, patterns);
  return patterns;
}

export function permits(vhost: Vhost, user: string, access: Access, name: string): boolean {
  const permission = vhost.permissions.get(user);
  return permission !== undefined && patternsOf(permission)[access]?.test(name) === true;
}

export function checkPermits(vhost: Vhost, user: string, access: Access, kind: ResourceKind, given: string): void {
  const name = kind === "exchange" && given === DEFAULT_EXCHANGE ? DEFAULT_EXCHANGE_ALIAS : given;
  if (!permits(vhost, user, access, name)) throw refusal(access, describe(kind, { vhost: vhost.name, name }), user);
}

/** A user who has no topic permission for the exchange may use every key. */
export function checkPermitsTopic(
  vhost: Vhost,
  user: string,
  access: TopicAccess,
  exchange: ExchangeRecord,
  keys: readonly string[],
): void {
  if (routingTypeOf(exchange) !== "topic" || vhost.topicPermissions.size === 0) return;
  const permission = vhost.topicPermissions.get(topicPermissionKey({ user, exchange: exchange.name }));
  const refused = permission && keys.find((key) => !patternsOf(permission)[access]?.test(key));
  if (refused !== undefined) throw refusal(access, `topic '${refused}' in ${describe("exchange", exchange)}`, user);
}

/** Fills in `{username}` and `{vhost}`, escaped, so that a user called `.*` gains nothing. */
function expand(source: string, { user, vhost }: AnyPermission): string {
  return source.replace(/\{(username|vhost)\}/g, (_, variable) =>
    (variable === "vhost" ? vhost : user).replace(/[\\^$.*+?()[\]{}|-]/g, "\\$&"),
  );
}

function refusal(access: Access, resource: string, user: string): AmqpError {
  return new AmqpError("ACCESS_REFUSED", `${access} access to ${resource} refused for user '${user}'`);
}
