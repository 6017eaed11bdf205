import type { Random } from "../platform/random.ts";
import type { Settings } from "../settings/schema.ts";
import { hashPassword, SALT_BYTES } from "./passwords.ts";
import type { UserRecord } from "./records.ts";

const WELL_KNOWN_PASSWORD = "guest";
const TAG_KEY = "default_user_tags.";

/** The user that a new cluster is founded with. */
export function defaultUserOf(settings: Settings, random: Random): UserRecord {
  const passwordHash = hashPassword(settings.default_pass, random.bytes(SALT_BYTES));
  const tags = Object.entries(settings).flatMap(([key, isSet]) =>
    key.startsWith(TAG_KEY) && isSet ? [key.slice(TAG_KEY.length)] : [],
  );
  return { name: settings.default_user, tags, passwordHash };
}

/**
 * RabbitMQ creates no default user when it starts on definitions, so its operators would not expect `guest` to get in.
 * The exception is definitions without users: nobody could log in then, so a `default_pass` that was changed is used.
 */
export function needsDefaultUser(settings: Settings, importedUsers: readonly unknown[] | undefined): boolean {
  return !importedUsers || (importedUsers.length === 0 && settings.default_pass !== WELL_KNOWN_PASSWORD);
}
