import type { Random } from "../platform/random.ts";
import type { Settings } from "../settings/schema.ts";
import { hashPassword, SALT_BYTES } from "./passwords.ts";
import type { UserRecord } from "./records.ts";

/** The administrator that a new cluster is founded with. */
export function defaultUserOf(settings: Settings, random: Random): UserRecord {
  const passwordHash = hashPassword(settings.default_pass, random.bytes(SALT_BYTES));
  return { name: settings.default_user, tags: ["administrator"], passwordHash };
}
