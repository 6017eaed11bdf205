import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectFailure, occupyPort, run, serve, serveArgs, temporaryDirectory, Weir } from "./processes.ts";

test.each(["SIGTERM", "SIGINT"])("it logs where it listens, and %s stops it cleanly", async (signal) => {
  const { weir, listening } = await serve();
  expect(listening.amqp).toMatch(/^amqp:\/\/127\.0\.0\.1:[1-9]\d*$/);
  expect((await fetch(`${listening.management}/api/health/checks/ready-to-serve-clients`)).status).toBe(200);
  expect((await fetch(listening.metrics)).status).toBe(200);

  const { status, stdout, stderr } = await weir.kill(signal);
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  const records = stdout.trimEnd().split("\n");
  expect(records.map((line) => JSON.parse(line)).at(-1)).toMatchObject({ level: "info", msg: "stopped" });
});

test("SIGUSR1 opens no debugger", async () => {
  const weir = new Weir(serveArgs(), { nodeArgs: ["--inspect-port=0"] });
  const { metrics } = JSON.parse(await weir.waitFor("stdout", /^.*"msg":"listening".*\n/m));
  weir.child.kill("SIGUSR1");
  expect((await fetch(metrics)).status).toBe(200);
  expect(await weir.kill("SIGTERM")).toMatchObject({ status: 0, stderr: "" });
});

/** Makes the process signal itself at the earliest moment at which it listens for signals. */
function signalDuringStart(...signals) {
  const script = `process.on("newListener", (event) => event === "SIGINT" && process.nextTick(() => {
    for (const signal of ${JSON.stringify(signals)}) process.kill(process.pid, signal);
  }))`;
  return { nodeArgs: ["--import", `data:text/javascript,${encodeURIComponent(script)}`] };
}

test("a signal during the start stops it cleanly too", async () => {
  expect(await run(serveArgs(), "", signalDuringStart("SIGTERM"))).toMatchObject({ status: 0, stderr: "" });
});

test("a second signal ends it at once", async () => {
  const { status, stdout } = await run(serveArgs(), "", signalDuringStart("SIGINT", "SIGTERM"));
  expect([130, 143]).toContain(status);
  expect(stdout).not.toContain("stopped");
});

test("a flag beats --set, wherever it stands", async () => {
  const { listening } = await serve(["--node-name", "flag", "--set", "node_name=set"]);
  expect(listening.node).toBe("flag");
});

test("it reads the file and the environment, and logs no password", async () => {
  const file = join(temporaryDirectory(), "weir.conf");
  writeFileSync(file, "default_user = shop\n");
  const env = { WEIR_DEFAULT_PASS: "hunter2", WEIR_LOG_CONSOLE_LEVEL: "debug" };
  const { weir, url } = await serve(["--config", file], { env });
  const published = await run(["publish", "jobs", "--url", url.replace("//", "//shop:hunter2@")], "a\n");
  expect(published.status).toBe(0);
  expect((await weir.kill("SIGTERM")).stdout).not.toContain("hunter2");
});

test("logs can be plain lines", async () => {
  const weir = new Weir([...serveArgs(), "--set", "log.console.formatter=plaintext"]);
  expect(await weir.waitFor("stdout", /^.*listening.*\n/m)).toMatch(
    /^\S+Z INFO {2}listening amqp=amqp:\S+ management=/,
  );
});

test("plain lines name their node when there are several", async () => {
  const weir = new Weir([...serveArgs(), "--nodes", "2", "--set", "log.console.formatter=plaintext"]);
  const lines = await weir.waitFor("stdout", /^.*listening(?:.|\n)*listening.*\n/m);
  for (const node of ["n1", "n2"]) expect(lines).toContain(`INFO  [${node}] listening`);
});

/** Each refused login logs the user's name. */
async function startUnheard(lineCount) {
  const { weir, listening } = await serve();
  weir.child.stdout.pause();
  const headers = { authorization: `Basic ${btoa(`${"u".repeat(10_000)}:wrong`)}` };
  for (let i = 0; i < lineCount; i++) {
    const response = await fetch(`${listening.management}/api/whoami`, {
      headers,
      signal: AbortSignal.timeout(10_000),
    });
    expect(await response.text()).toContain("Login failed");
  }
  return weir;
}

test("a stdout that is not read holds nothing up, and gets the rest at the end", async () => {
  const weir = await startUnheard(80);
  const exited = weir.kill("SIGTERM");
  weir.child.stdout.resume();
  const messages = (await exited).stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line).msg);
  expect(messages.filter((message) => message === "HTTP login refused")).toHaveLength(80);
  expect(messages.at(-1)).toBe("stopped");
});

test("a stdout that is never read does not keep a node from ending", async () => {
  const { child } = await startUnheard(200);
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});

test("a bad setting is one line", async () => {
  expectFailure(await run([...serveArgs(), "--set", "hartbeat=5"]), "--set: unknown setting hartbeat; did you mean");
  expectFailure(await run([...serveArgs(), "--amqp-port", "amqp"]), "--amqp-port: listeners.tcp.default must be");
});

test.each(["--amqp-port", "--management-port", "--metrics-port"])("a busy %s is one line", async (flag) => {
  const port = String(await occupyPort());
  expectFailure(await run([...serveArgs(), flag, port]), port);
});

test("a directory that another node holds is one line", async () => {
  const { dataDir } = await serve();
  expectFailure(await run(serveArgs(dataDir)), dataDir);
});

test("a data directory that is a file is one line", async () => {
  const file = join(temporaryDirectory(), "file");
  writeFileSync(file, "");
  expectFailure(await run(serveArgs(file)), file);
});
