import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { crc32 } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { checkBackup } from "../../src/backup/file/check.ts";
import { nodeDisk } from "../../src/platform/disk.ts";
import { OperatorError } from "../../src/platform/operator-error.ts";
import { run, Weir } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { download, expectRefusal, newPath } from "./support.ts";

async function withBackup() {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "jobs");
  await publish(channel, "jobs", range(1, 3));
  const bytes = await download(broker);
  const file = newPath("weir.backup");
  writeFileSync(file, bytes);
  return { broker, bytes, file };
}

const check = (...chunks) => checkBackup(Readable.from(chunks), { name: "it" });

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

/** Follows the table in docs/format.md. */
function build(version, summary, files) {
  const json = Buffer.from(JSON.stringify(summary));
  const parts = [Buffer.concat([Buffer.from("WEIR-BAK"), uint32(version), uint32(json.length)]), json, ...files];
  return Buffer.concat(parts.flatMap((part, i) => [part, uint32(crc32(Buffer.concat(parts.slice(0, i + 1))))]));
}

test("a backup has the documented format, and one of a newer Weir is refused", async () => {
  const { broker, bytes } = await withBackup();
  const summary = JSON.parse(bytes.subarray(20, 20 + bytes.readUInt32LE(12)));
  expect(summary).toMatchObject({ storage_format: 2, node: "weir", nodes: ["weir"], missing: [], lagging: [] });
  const files = summary.files.map(({ name, size }) => readFileSync(join(broker.dataDir, name)).subarray(0, size));
  expect(build(1, summary, files).equals(bytes)).toBe(true);
  await expect(check(build(2, summary, files))).rejects.toThrow("it has version 2, and this Weir reads up to 1");
  await expect(check(build(1, { ...summary, storage_format: 99 }, files))).rejects.toThrow("storage format 99");
  await expect(check(build(1, { ...summary, feature_level: 99 }, files))).rejects.toThrow("feature level 99");
  const misnamed = { ...summary, files: [{ name: "notes.txt", size: files[0].length }] };
  await expect(check(build(1, misnamed, files))).rejects.toThrow("its summary cannot be read");
});

test("any flipped bit, any cut and any addition is noticed", async () => {
  const { bytes } = await withBackup();
  expect((await check(...Array.from(bytes, (byte) => Buffer.of(byte)))).sizeBytes).toBe(bytes.length);
  const missed = [];
  const isRefused = (wrong) =>
    check(wrong).then(
      () => false,
      (error) => error instanceof OperatorError,
    );
  for (let at = 0; at < bytes.length; at++) {
    const flipped = Buffer.from(bytes);
    flipped[at] ^= 1 << (at % 8);
    if (!(await isRefused(flipped)) || !(await isRefused(bytes.subarray(0, at)))) missed.push(at);
  }
  expect(missed).toEqual([]);
  await expect(check(bytes, Buffer.of(0))).rejects.toThrow("goes on after its end");
  await expect(check(Buffer.from("{}"))).rejects.toThrow("is not a backup of Weir");
});

test("--dry-run only checks, and a bad backup changes nothing", async () => {
  const { bytes, file } = await withBackup();
  const dataDir = newPath("data");
  const restore = (args, input) => run(["restore", ...args, "--data-dir", dataDir], input);
  expect(await restore([file, "--dry-run"])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Backup of weir at \S+, by Weir \S+\nEvery record and body is intact/),
  });
  const cut = bytes.subarray(0, -1);
  expectRefusal(await restore(["-"], cut), `on stdin is cut short: it has ${cut.length} of ${bytes.length} bytes`);
  bytes[bytes.length - 10] ^= 1;
  writeFileSync(file, bytes);
  expectRefusal(await restore([file]), /weir.backup is damaged between the offsets/);
  expectRefusal(await restore([`${file}.none`]), /cannot read .*ENOENT/);
  expect(existsSync(dataDir)).toBe(false);
});

test("a restore refuses a directory that has data or is in use", async () => {
  const { broker, file } = await withBackup();
  await broker.stop();
  const before = readdirSync(broker.dataDir);
  expectRefusal(await run(["restore", file, "--data-dir", broker.dataDir]), "is not empty");
  expect(readdirSync(broker.dataDir)).toEqual(before);
  const inUse = await nodeDisk.lock(newPath("data"));
  onTestFinished(() => inUse.close());
  expectRefusal(await run(["restore", file, "--data-dir", inUse.path]), "is locked by another process");
  expect(await inUse.list()).toEqual(["lock"]);
});

test("no node starts on an interrupted restore, and the restore can be run again", async () => {
  const { bytes, file } = await withBackup();
  const dataDir = newPath("data");
  mkdirSync(join(dataDir, "lost+found"), { recursive: true });
  const weir = new Weir(["restore", "-", "--data-dir", dataDir]);
  weir.child.stdin.write(bytes.subarray(0, 100));
  await eventually(() => expect(readdirSync(dataDir)).toContain("restore-unfinished"));
  await weir.kill("SIGKILL");
  writeFileSync(join(dataDir, "0000000007.log"), "half of a segment");
  await expect(startBroker({}, { dataDir })).rejects.toThrow("was interrupted: run weir restore again");

  expect((await run(["restore", file, "--data-dir", dataDir])).status).toBe(0);
  const copy = await startBroker({}, { dataDir });
  expect(await drainNumbers(await copy.channel(), "jobs")).toEqual([1, 2, 3]);
});
