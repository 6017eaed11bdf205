import { once } from "node:events";
import { readdirSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { run } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { temporaryDirectory } from "../support/processes.ts";

export const SMALL_SEGMENTS = { "storage.segment_size": "64KiB" };

export const newPath = (name) => join(temporaryDirectory(), name);

export const segmentsOf = ({ dataDir }) => readdirSync(dataDir).filter((name) => name.endsWith(".log"));

/** Resolves when the status has come. Nothing more is read until the test reads it. */
export async function beginDownload(broker, query = "") {
  const request = get(`${broker.managementUrl}/api/backup${query}`, { auth: "guest:guest", agent: false });
  onTestFinished(() => void request.destroy());
  const [response] = await once(
    request.on("error", () => {}),
    "response",
  );
  return response;
}

export async function download(broker, query) {
  const response = await beginDownload(broker, query);
  expect(response.statusCode).toBe(200);
  return buffer(response);
}

/** Runs `weir restore` into a new directory, and starts a broker on that. */
export async function restored(args, input, settings = {}) {
  const dataDir = newPath("restored");
  const { status, stdout, stderr } = await run(["restore", ...args, "--data-dir", dataDir], input);
  expect(withoutProgress(stderr)).toBe("");
  expect(status).toBe(0);
  return Object.assign(await startBroker(settings, { dataDir }), { report: stdout });
}

/** A slow machine may take long enough for a command to tell its progress. */
export const withoutProgress = (stderr) => stderr.replace(/^weir: .*: \d+%\n/gm, "");

export function expectRefusal({ status, stderr }, cause) {
  expect(withoutProgress(stderr)).toMatch(/^weir: [^\n]+\n$/);
  expect(stderr).toMatch(cause);
  expect(status).toBe(1);
}
