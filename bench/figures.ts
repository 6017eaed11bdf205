import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { isDeepStrictEqual } from "node:util";
import type { Result } from "./measure.ts";

/** All that the pages are written from. */
export interface Figures {
  readonly machine: Readonly<Record<string, string>>;
  /** By `scenario/broker`, `strategy/name` or `option/value`. */
  readonly results: Record<string, Result & { readonly date: string }>;
}

/** Earlier results stay until they are measured again, unless they come from another machine. */
export function loadFigures(path: string, dataDirectory: string): Figures {
  const machine = describeMachine(dataDirectory);
  const earlier: Figures | undefined = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  return earlier && isDeepStrictEqual(earlier.machine, machine) ? earlier : { machine, results: {} };
}

export function describeMachine(dataDirectory: string): Figures["machine"] {
  const disk = execFileSync("df", ["--output=fstype", dataDirectory], { encoding: "utf8" });
  return {
    Processor: `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores for the brokers and the load together`,
    Memory: `${(totalmem() / 2 ** 30).toFixed(1)} GiB`,
    "File system": String(disk.trim().split("\n").at(-1)),
    System: `${type()} ${release().split("-")[0]} on ${process.arch}`,
    Node: process.versions.node,
  };
}
