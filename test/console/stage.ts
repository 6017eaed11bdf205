// Starts what all tests of the console share: three nodes, each a process of its own, and one Chromium.
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { tlsSettings } from "../support/certificates.ts";

const BIN = fileURLToPath(new URL("../../bin/weir.js", import.meta.url));
const NAMES = ["n1", "n2", "n3"];
const PATH_PREFIX = "/ops/weir";

export default async function setUp({ provide }) {
  const directory = mkdtempSync(join(tmpdir(), "weir-console-"));
  const ports = await lastingPorts(NAMES.length);
  const peers = NAMES.map((name, i) => `${name}=127.0.0.1:${ports[i]}`).join();
  const children = NAMES.map((name) => {
    const args = ["serve", "--node-name", name, "--data-dir", join(directory, name), "--peers", peers];
    const anyPorts = ["--amqp-port", "0", "--management-port", "0", "--metrics-port", "0"];
    const env = { WEIR_CLUSTER_SECRET: "a secret for tests only", WEIR_MANAGEMENT_PATH_PREFIX: PATH_PREFIX };
    const tls = Object.entries({ "management.ssl.port": 0, ...tlsSettings("management.ssl") });
    args.push(...tls.flatMap(([key, value]) => ["--set", `${key}=${value}`]));
    return spawn(process.execPath, [BIN, ...args, ...anyPorts], { env, stdio: ["ignore", "pipe", "inherit"] });
  });
  const killAll = () => {
    for (const child of children) child.kill("SIGKILL");
  };
  process.once("exit", killAll);
  const [browser, ...nodes] = await Promise.all([
    chromium.launchServer({
      executablePath: process.env.CHROMIUM,
      host: "127.0.0.1",
      args: ["--disable-gpu", "--disable-quic"],
    }),
    ...children.map(listening),
  ]);
  provide("browserEndpoint", browser.wsEndpoint());
  provide("nodes", nodes);
  return async () => {
    killAll();
    await browser.close();
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  };
}

function listening(child, index) {
  return new Promise((resolve, reject) => {
    child.once("exit", () => reject(new Error(`node ${NAMES[index]} has ended`)));
    createInterface(child.stdout).on("line", (line) => {
      const { msg, amqp, management, more } = JSON.parse(line);
      const consoleUrl = `${management}${PATH_PREFIX}/`;
      if (msg !== "listening") return;
      const secureUrl = `${more[0]}${PATH_PREFIX}/`;
      resolve({ name: NAMES[index], pid: child.pid, url: amqp, consoleUrl, secureUrl });
    });
  });
}
