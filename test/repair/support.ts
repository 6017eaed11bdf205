import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { headSize } from "../../src/log/format.ts";
import { scanSegment } from "../../src/log/recovery/scan.ts";
import { segmentNumberOf } from "../../src/log/segment.ts";
import { indexedRecords } from "../../src/log/segment-index.ts";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { nodePlatform } from "../../src/platform/platform.ts";
import { repair } from "../../src/repair/repair.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { startBroker } from "../support/broker.ts";
import { drain, numberOf, openChannel, openConnection } from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";

export const SMALL_SEGMENTS = { "storage.segment_size": "64KiB" };
export const FORMAT_1 = join(import.meta.dirname, "../fixtures/format-1/data");
const platform = nodePlatform();

/** A body that shows any change to it. */
export function bodyOf(queue, number) {
  return Buffer.from(`${number} ${queue} `.padEnd(2000, createHash("md5").update(String(number)).digest("hex")));
}

/** Each in a record of its own. */
export async function publishEach(channel, queue, numbers) {
  for (const number of numbers) {
    channel.sendToQueue(queue, bodyOf(queue, number), { persistent: true });
    await channel.waitForConfirms();
  }
}

/** Returns what it said, and its refusal if it had one. */
export async function runRepair(dataDir, { isDryRun = false, goesAlone = false, settings: given = {} } = {}) {
  const overrides = Object.entries({ ...given, data_dir: dataDir }).map(([key, value]) => ({
    key,
    value,
    origin: "the test",
  }));
  const settings = loadSettings({ overrides });
  const lines = [];
  try {
    await repair({ settings, platform, isDryRun, goesAlone, say: (line) => lines.push(line) });
    return { report: lines.join("\n") };
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return { report: lines.join("\n"), refusal: error.message };
  }
}

export function copyOf(dataDir) {
  const copy = temporaryDirectory();
  cpSync(dataDir, copy, { recursive: true });
  return copy;
}

export function logFiles(dataDir) {
  return readdirSync(dataDir).filter((file) => segmentNumberOf(file) !== undefined);
}

export function digestsOf(dataDir) {
  const digest = (file) =>
    createHash("md5")
      .update(readFileSync(join(dataDir, file)))
      .digest("hex");
  return Object.fromEntries(logFiles(dataDir).map((file) => [file, digest(file)]));
}

export function recordsOf(dataDir) {
  return logFiles(dataDir)
    .filter((file) => file.endsWith(".log"))
    .flatMap((file) => {
      const [path, number] = [join(dataDir, file), segmentNumberOf(file)];
      const bytes = readFileSync(path);
      return [...indexedRecords(scanSegment(path, number, bytes).index.finish(number))].map((record) => {
        const bodyAt = record.offset + headSize(record);
        const text = bytes.toString("latin1", record.offset, bodyAt + record.bodyBytes);
        return { ...record, path, index: path.replace(/log$/, "index"), bodyAt, text };
      });
    });
}

export function recordWith(dataDir, text) {
  return recordsOf(dataDir).find((record) => record.text.includes(text));
}

export function flip(path, offset, bit = 0) {
  const bytes = readFileSync(path);
  bytes[offset] ^= 1 << bit;
  writeFileSync(path, bytes);
}

export async function repaired(dataDir) {
  const before = digestsOf(dataDir);
  const { report, refusal } = await runRepair(dataDir);
  expect(refusal).toBeUndefined();
  expect(digestsOf(join(dataDir, "before-repair-1"))).toEqual(before);
  expect(await runRepair(dataDir, { isDryRun: true })).toEqual({
    report: expect.stringContaining("nothing to repair"),
  });
  return { report, contents: await contentsOf(dataDir, report) };
}

/** Starts a node, and drains it. Every message must be intact, and in its own queue unless it is among the salvaged. */
export async function contentsOf(dataDir, report) {
  const broker = await startBroker({}, { dataDir });
  const contents = {};
  const named = [...report.matchAll(/queue '(.+)' in vhost 'salvaged'/g)].map(([, name]) => `salvaged/${name}`);
  for (const key of ["classic", "quorum", "late", ...named]) {
    const [queue, vhost = "%2F"] = key.split("/").reverse();
    const channel = await openChannel(await openConnection(`${broker.url}/${vhost}`));
    const messages = await drain(channel, queue).catch((error) => void expect(error.code).toBe(404));
    if (!messages) continue;
    for (const message of messages) {
      const home = key === queue && message.fields.exchange === "" ? queue : message.fields.routingKey;
      expect(message.content.equals(bodyOf(home, numberOf(message)))).toBe(true);
    }
    contents[key] = messages.map(numberOf);
  }
  await broker.stop();
  return contents;
}
