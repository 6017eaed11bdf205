import { NamePattern } from "./patterns/pattern.ts";
import type { Access, Permission, TopicPermission } from "./records.ts";

type AnyPermission = Permission | TopicPermission;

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

/** Fills in `{username}` and `{vhost}`, escaped, so that a user called `.*` gains nothing. */
function expand(source: string, { user, vhost }: AnyPermission): string {
  return source.replace(/\{(username|vhost)\}/g, (_, variable) =>
    (variable === "vhost" ? vhost : user).replace(/[\\^$.*+?()[\]{}|-]/g, "\\$&"),
  );
}
