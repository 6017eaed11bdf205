// The definitions that a node imports as it starts.

import { createHash } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { AmqpError } from "../amqp/errors.ts";
import type { Broker } from "../broker/broker.ts";
import { checkImport, ImportInterrupted } from "../broker/definitions/import.ts";
import { readJson } from "../broker/definitions/json.ts";
import { runImport } from "../broker/definitions/recorded-import.ts";
import {
  DEFINITIONS_MAX_BYTES,
  type Definitions,
  mergeDefinitions,
  readDefinitions,
} from "../broker/definitions/sections.ts";
import { IMPORTED_HASH } from "../catalog/records.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { readBounded } from "../platform/read-bounded.ts";
import type { Settings } from "../settings/schema.ts";

export interface BootDefinitions {
  readonly path: string;
  readonly content: Definitions;
  readonly hash: string;
}

export function bootDefinitionsOf({ "definitions.local.path": path }: Settings): BootDefinitions | undefined {
  return path === undefined ? undefined : readBootDefinitions(path);
}

/** For the definitions that a program gives to `startBroker`. */
export function parseBootDefinitions(json: string): BootDefinitions {
  const path = "the options";
  try {
    const content = readDefinitions(readJson(Buffer.from(json), "it"));
    return { path, content, hash: createHash("sha256").update(json).digest("hex") };
  } catch (cause) {
    throw cannotImport(path, cause as Error);
  }
}

/** One file, or a directory's `.json` files in the order of their names. */
export function readBootDefinitions(path: string): BootDefinitions {
  const hash = createHash("sha256");
  let current = path;
  try {
    const names = statSync(path).isDirectory() ? readdirSync(path).filter((name) => name.endsWith(".json")) : [""];
    const parts = names.sort().map((name) => {
      current = join(path, name);
      const bytes = readBounded(current, DEFINITIONS_MAX_BYTES);
      hash.update(bytes);
      return readDefinitions(readJson(bytes, "it"));
    });
    return { path, content: mergeDefinitions(parts), hash: hash.digest("hex") };
  } catch (cause) {
    throw cannotImport(current, cause as Error);
  }
}

export async function importAtBoot(broker: Broker, { path, content, hash }: BootDefinitions): Promise<void> {
  const { settings, logger } = broker;
  if (settings["definitions.skip_if_unchanged"] && broker.catalog.parameters.get(IMPORTED_HASH)?.value === hash) {
    logger.info({ path }, "definitions unchanged");
    return;
  }
  try {
    const commands = await checkImport(broker, content);
    // Last, so that an import which is cut short is repeated at the next start.
    commands.push({ kind: "put-parameter", name: IMPORTED_HASH, value: hash });
    await runImport(broker, { definitions: content, commands, path });
  } catch (cause) {
    throw cause instanceof AmqpError || cause instanceof ImportInterrupted ? cannotImport(path, cause) : cause;
  }
  if ([...broker.catalog.users()].length === 0) {
    logger.warn({ path }, "nobody can log in: add a user to the definitions, and start again");
  }
}

function cannotImport(path: string, cause: Error): OperatorError {
  const reason = cause instanceof AmqpError ? cause.explanation : cause.message;
  return new OperatorError(`cannot import the definitions in ${path}: ${reason}`, { cause });
}
