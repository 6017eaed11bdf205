import type { UserRecord } from "../../catalog/records.ts";

/**
 * The node itself, as the user of a shovel whose URI names this broker without a login. It has every permission. It is
 * not in the catalog, which refuses an empty name, so nobody can log in as it or be mistaken for it.
 */
export const INTERNAL_USER: UserRecord = { name: "", tags: ["impersonator"], passwordHash: "" };
