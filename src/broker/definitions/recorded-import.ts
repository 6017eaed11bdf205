import type { Declaration } from "../../catalog/commands.ts";
import type { Broker } from "../broker.ts";
import type { EventFacts } from "../events/event.ts";
import { applyImport, ImportInterrupted } from "./import.ts";
import { type Definitions, SECTIONS } from "./sections.ts";

export interface ImportRun extends Pick<EventFacts, "by" | "vhost"> {
  readonly definitions: Definitions;
  /** What `checkImport` made of them. */
  readonly commands: readonly Declaration[];
  /** The file or directory, if they came from one. */
  readonly path?: string;
}

/**
 * Applies an import, and records it as a whole and each user, permission, vhost, policy and parameter that it changes.
 * `guard` runs each batch, so that the caller can limit its time.
 */
export async function runImport(
  { changes, events }: Broker,
  { definitions, commands, path, by, vhost }: ImportRun,
  guard: (apply: () => Promise<void>) => Promise<void> = (apply) => apply(),
): Promise<void> {
  const sections = SECTIONS.filter((section) => definitions[section].length > 0);
  const rows = Object.fromEntries(sections.map((section) => [section, definitions[section].length]));
  const facts = { by, vhost, subject: path, details: { rows } };
  try {
    await applyImport(commands, (batch) => guard(() => changes.apply(batch, by)));
  } catch (error) {
    if (error instanceof ImportInterrupted) events.record("definitions.interrupted", facts);
    throw error;
  }
  events.record("definitions.imported", facts);
}
