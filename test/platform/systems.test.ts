// Other systems and other versions of Node, as far as a module that is loaded first can stand in for them.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { nodeDisk } from "../../src/platform/disk.ts";
import { heapLimitBytes } from "../../src/platform/heap-limit.ts";
import { expectFailure, run, serveArgs, temporaryDirectory, Weir } from "../cli/processes.ts";
import { declare, openChannel, openConnection, publish } from "../support/clients.ts";

const PRELUDE = `
  import fs from "node:fs";
  import Module from "node:module";
  const wrap = (owner, name, wrapper) => {
    const original = owner[name];
    owner[name] = function (...args) { return wrapper(original.bind(this), ...args); };
  };
  const fail = (code) => { throw Object.assign(new Error(code), { code }); };`;

const ALPINE = `wrap(fs, "existsSync", (exists, path) => path === "/etc/alpine-release" || exists(path));`;

const WINDOWS = `
  const system = process.platform;
  Object.defineProperty(process, "platform", { value: "win32" });
  wrap(Module, "_resolveFilename", (resolve, name, ...rest) => resolve(name.replace("/win32-", "/" + system + "-"), ...rest));
  wrap(process.report, "getReport", (get) => ({ ...get(), userLimits: undefined }));
  wrap(fs, "readdirSync", (list, path, ...rest) => (path === "/dev/fd" ? fail("ENOENT") : list(path, ...rest)));
  wrap(fs.promises, "open", async (open, path, flags = "r", mode) => {
    const file = await open(path, flags, mode);
    if (flags === "r") file.sync = async () => fail("EPERM");
    return file;
  });`;

const DOCKER_DESKTOP = `fs.promises.statfs = async () => ({ bsize: 1024 * 1024, frsize: 4096, bavail: 1_000_000 });`;

function loadingFirst(script) {
  return [
    "--import",
    `data:text/javascript,${encodeURIComponent(`${PRELUDE}${script};Module.syncBuiltinESMExports()`)}`,
  ];
}

async function start(args, options) {
  const weir = new Weir(args, options);
  const listening = JSON.parse(await weir.waitFor("stdout", /^.*"msg":"listening".*\n/m));
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  const [node] = await (await fetch(`${listening.management}/api/nodes`, { headers })).json();
  return { ...listening, weir, node };
}

test("a node stores messages as on Windows, and holds its lock against one as on Alpine until it is killed", async () => {
  const args = serveArgs(join(temporaryDirectory(), "new"));
  const [windows, alpine] = [WINDOWS, ALPINE].map((system) => ({ nodeArgs: loadingFirst(system) }));
  const first = await start(args, windows);
  expect(first.node).toMatchObject({ running: true, fd_used: 0 });
  expect((await fetch(first.metrics)).status).toBe(200);
  const channel = await openChannel(await openConnection(first.amqp));
  await declare(channel, "jobs");
  await publish(channel, "jobs", [1, 2]);
  expectFailure(await run(args, "", alpine), /is locked by another process/);

  await first.weir.kill("SIGKILL");
  const reopened = await openChannel(await openConnection((await start(args, alpine)).amqp));
  expect((await reopened.checkQueue("jobs")).messageCount).toBe(2);
});

test("a system for which the lock's addon has no build is named", async () => {
  const arch = vi.spyOn(process, "arch", "get").mockReturnValue("s390x");
  onTestFinished(() => arch.mockRestore());
  await expect(nodeDisk.lock(temporaryDirectory())).rejects.toThrow(/addon that locks it does not load on \w+-s390x/);
});

test("free space is counted in the file system's blocks, and not in its size for transfers", async () => {
  const { node } = await start(serveArgs(), { nodeArgs: loadingFirst(DOCKER_DESKTOP) });
  expect(node.disk_free).toBe(4096 * 1_000_000);
});

test("the heap's alarm goes by the limit of the old generation alone", async () => {
  const ballast = loadingFirst("globalThis.ballast = Array.from({ length: 60 }, () => Array(128 * 1024).fill(0.5))");
  // The size that Node 24 gives the young generation by itself.
  const nodeArgs = ["--max-old-space-size=120", "--max-semi-space-size=64", ...ballast];
  const { node } = await start(serveArgs(), { nodeArgs });
  expect(node.mem_alarm).toBe(true);
});

test.each([
  ["--max_old_space_size=100", [], 100],
  ['--max-old-space-size="100" --max-old-space-size=90', [], 90],
  ["--max-old-space-size=100", ["--max-old-space-size=200"], 200],
  ["--max-old-space-size-percentage=10", ["--max-old-space-size=200"], 50],
])("of 500 MiB, NODE_OPTIONS=%s and the flags %j leave the old generation %i", (options, flags, mebibytes) => {
  const execArgv = vi.spyOn(process, "execArgv", "get").mockReturnValue(flags);
  vi.stubEnv("NODE_OPTIONS", options);
  onTestFinished(() => {
    execArgv.mockRestore();
    vi.unstubAllEnvs();
  });
  expect(heapLimitBytes(500 * 2 ** 20)).toBe(mebibytes * 2 ** 20);
});

test.each(["mnesia/rabbit@mq/msg_stores", "rabbit@mq/schema.DAT", "rabbit_serial"])(
  "a data directory that has RabbitMQ's %s is refused, and left as it is",
  async (entry) => {
    const dataDir = temporaryDirectory();
    const path = join(dataDir, entry);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
    const before = readdirSync(dataDir, { recursive: true });
    await expect(nodeDisk.lock(dataDir)).rejects.toThrow(`${dirname(path)} holds RabbitMQ's data`);
    expect(readdirSync(dataDir, { recursive: true })).toEqual(before);
  },
);
