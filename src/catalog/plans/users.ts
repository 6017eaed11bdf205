import type {
  DeletePermission,
  DeleteUser,
  PutPermission,
  PutTopicPermission,
  PutUser,
  SetLimit,
  UpdateUser,
} from "../commands.ts";
import { checkLimits, limitsAfter } from "../limits.ts";
import { checkFitsShortString, checkName, checkOneOf } from "../names.ts";
import { ACCESS_CHANGED, type CommandPlan, DONE } from "../outcome.ts";
import { HASH_ALGORITHMS } from "../passwords.ts";
import { patternsOf } from "../permissions.ts";
import { type TopicPermission, USER_LIMITS, type UserRecord } from "../records.ts";
import type { CatalogState } from "../state.ts";

export function planPutUser(state: CatalogState, { kind: _, ...user }: PutUser): CommandPlan {
  checkName("user", user.name);
  if (user.hashAlgorithm !== undefined) checkOneOf("hashing algorithm", user.hashAlgorithm, HASH_ALGORITHMS);
  checkLimits(user.limits, USER_LIMITS);
  return state.users.planPut(user, DONE);
}

export function planUpdateUser(
  state: CatalogState,
  { name, tags, limits, secret, mayCreate }: UpdateUser,
): CommandPlan {
  const blank: UserRecord = { name, tags: [], passwordHash: "" };
  const current = mayCreate ? (state.users.get(name) ?? blank) : state.requireUser(name);
  const { passwordHash, hashAlgorithm } = secret ?? current;
  return planPutUser(state, {
    kind: "put-user",
    name,
    tags: tags ?? current.tags,
    passwordHash,
    // A field that is there but undefined would make the record differ from itself after a snapshot.
    ...(hashAlgorithm && { hashAlgorithm }),
    ...((limits ?? current.limits) && { limits: limits ?? current.limits }),
  });
}

export function planSetUserLimit(state: CatalogState, command: SetLimit): CommandPlan {
  const user = state.requireUser(command.name);
  return planPutUser(state, { kind: "put-user", ...user, limits: limitsAfter(command, user.limits) });
}

export function planDeleteUser(state: CatalogState, { name }: DeleteUser): CommandPlan {
  if (!state.users.get(name)) return DONE;
  return () => {
    state.users.delete(name);
    for (const { permissions, topicPermissions } of state.vhosts.values()) {
      permissions.delete(name);
      topicPermissions.deleteWhere(({ user }) => user === name);
    }
    return ACCESS_CHANGED;
  };
}

export function planPutPermission(state: CatalogState, { kind: _, ...permission }: PutPermission): CommandPlan {
  const { permissions } = state.requireVhost(permission.vhost);
  state.requireUser(permission.user);
  patternsOf(permission);
  return permissions.planPut(permission, ACCESS_CHANGED);
}

export function planPutTopicPermission(
  state: CatalogState,
  { kind: _, ...permission }: PutTopicPermission,
): CommandPlan {
  const { topicPermissions } = state.requireVhost(permission.vhost);
  state.requireUser(permission.user);
  checkFitsShortString("exchange name", permission.exchange);
  patternsOf(permission);
  return topicPermissions.planPut(permission, DONE);
}

export function planDeletePermission(
  state: CatalogState,
  { kind, vhost, user, exchange }: DeletePermission,
): CommandPlan {
  const { permissions, topicPermissions } = state.requireVhost(vhost);
  if (kind === "delete-permission") return permissions.planDelete(user, ACCESS_CHANGED);
  const isMeant = (other: TopicPermission): boolean =>
    other.user === user && (exchange === undefined || other.exchange === exchange);
  if (![...topicPermissions.values()].some(isMeant)) return DONE;
  return () => {
    topicPermissions.deleteWhere(isMeant);
    return DONE;
  };
}
