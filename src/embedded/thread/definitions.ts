import type { Section } from "../../broker/definitions/sections.ts";
import type { BootDefinitions } from "../../daemon/boot-definitions.ts";
import type { Settings } from "../../settings/schema.ts";

/** A row that the import has not checked yet. */
type UncheckedRow = Readonly<Record<string, unknown>> | null;

const IN_VHOST: readonly Section[] = [
  "permissions",
  "topic_permissions",
  "parameters",
  "policies",
  "exchanges",
  "queues",
  "bindings",
];
const EVERYTHING = { configure: ".*", write: ".*", read: ".*" };

/**
 * Fills in what a test would find tedious to write: a row without a vhost is in the default one, and the default user
 * may do everything in each vhost for which it is given no permission.
 */
export function withDefaults(definitions: BootDefinitions, settings: Settings): BootDefinitions {
  const { default_user: user, default_vhost: vhost } = settings;
  const content = { ...definitions.content } as Record<Section, readonly UncheckedRow[]>;
  for (const section of IN_VHOST) {
    content[section] = content[section].map((row) => (row && typeof row === "object" ? { vhost, ...row } : row));
  }
  const permitted = new Set(content.permissions.flatMap((row) => (row?.user === user ? [row.vhost] : [])));
  const others = content.vhosts.map((row) => row?.name).filter((name) => !permitted.has(name));
  content.permissions = [...content.permissions, ...others.map((name) => ({ user, vhost: name, ...EVERYTHING }))];
  return { ...definitions, content };
}
