import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { IDENTITY_GROUP } from "../../src/groups/membership/identity.ts";
import { RecordKind } from "../../src/log/format.ts";
import { startBroker } from "../support/broker.ts";
import { copyOf, FORMAT_1, flip, recordsOf, runRepair, SMALL_SEGMENTS } from "./support.ts";

const isOld = ({ path }) => readFileSync(path).readUInt32LE(8) === 1;
const isBatch = ({ kind, hasBody }) => hasBody && (kind === RecordKind.entry || kind === RecordKind.copy);

async function migratedDirectory() {
  const broker = await startBroker(SMALL_SEGMENTS, { dataDir: copyOf(FORMAT_1) });
  await broker.stop();
  return broker.dataDir;
}

/** Repairs a copy after `harm`, and returns the report's totals. */
async function totalsAfter(original, harm) {
  const dataDir = copyOf(original);
  harm(recordsOf(dataDir));
  const { report, refusal } = await runRepair(dataDir);
  expect(refusal).toBeUndefined();
  await (await startBroker({}, { dataDir })).stop();
  const [, kept, lost] = /messages: (\d+) kept, (\d+) lost/.exec(report).map(Number);
  return { kept, lost };
}

test("bodies in segments of format 1 are checked and salvaged like any other", async () => {
  const dataDir = await migratedDirectory();
  expect((await runRepair(dataDir)).report).toContain("nothing to repair");
  const whole = await totalsAfter(dataDir, (records) => {
    for (const path of new Set(records.filter(isOld).map(({ path }) => path))) flip(path, 0);
  });
  expect(whole.kept).toBeGreaterThan(0);
  expect(whole.lost).toBe(0);

  const bodiless = await totalsAfter(dataDir, (records) => {
    for (const { path, bodyAt } of records.filter(isBatch).filter(isOld)) flip(path, bodyAt);
  });
  expect(bodiless).toEqual({ kept: 0, lost: whole.kept });

  const withoutManifests = await totalsAfter(dataDir, (records) => {
    for (const { path, index, offset } of records.filter(isOld).filter(({ kind }) => kind === RecordKind.manifest)) {
      writeFileSync(
        path,
        readFileSync(path)
          .fill(0, 0, 8)
          .fill(0, offset, offset + 4),
      );
      rmSync(index, { force: true });
    }
  });
  expect(withoutManifests.lost).toBe(0);
  expect(withoutManifests.kept).toBeGreaterThanOrEqual(whole.kept);

  for (const kind of [RecordKind.page, RecordKind.checkpoint]) {
    const unlisted = await totalsAfter(dataDir, (records) => {
      const lists = records.filter((record) => record.kind === kind && record.group > 0 && !isOld(record));
      expect(lists).not.toEqual([]);
      for (const { path, bodyAt, group } of lists) if (group !== IDENTITY_GROUP) flip(path, bodyAt);
    });
    expect(unlisted.kept).toBeGreaterThanOrEqual(whole.kept);
  }
});
