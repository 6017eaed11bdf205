// What a broker does to the program that embeds it, seen from programs that import the package by its name.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT, runNode } from "./support.ts";

const ROUND_TRIP = `
  const connection = await amqp.connect(broker.url);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue("jobs");
  channel.sendToQueue("jobs", Buffer.from("done"));
  await channel.waitForConfirms();
  console.log(String((await channel.get("jobs")).content));
  await connection.close();
`;

test("it leaves the host's signals, flags, globals, heap and files alone, is silent, and lets it end", async () => {
  const cwd = project({
    "main.mjs": `
      import assert from "node:assert/strict";
      import v8 from "node:v8";
      import vm from "node:vm";
      import amqp from "amqplib";
      const state = () => ({
        listeners: process.eventNames().map((name) => [name, process.listenerCount(name)]),
        flags: v8.cachedDataVersionTag(),
        gc: vm.runInNewContext("typeof gc"),
        globals: Reflect.ownKeys(globalThis),
      });
      const before = state();
      const { startBroker } = await import("weirmq");
      // Far more than the broker's watermark.
      globalThis.ballast = Buffer.alloc(512 * 1024 * 1024);
      const broker = await startBroker({ settings: { "vm_memory_high_watermark.absolute": "128MiB" } });
      ${ROUND_TRIP}
      delete globalThis.ballast;
      assert.deepEqual(state(), before);
      await broker.stop();
    `,
  });
  expect(await runNode(cwd, ["main.mjs"], { TMPDIR: cwd, HOME: cwd })).toEqual({ stdout: "done\n", stderr: "" });
  expect(readdirSync(cwd).sort()).toEqual(["main.mjs", "node_modules"]);
});

test("CommonJS can require it, and neither the host's environment nor a failed start gets in the way", async () => {
  const cwd = project({
    "agent.cjs": `console.log("agent")`,
    "main.cjs": `
      const amqp = require("amqplib");
      const { startBroker } = require("weirmq");
      (async () => {
        await startBroker({ settings: { heartbeat: -1 } }).catch(() => console.log("refused"));
        const broker = await startBroker();
        ${ROUND_TRIP}
        await broker.stop();
      })();
    `,
  });
  const env = { NODE_OPTIONS: "--require ./agent.cjs", WEIR_CONFIG_FILE: "absent.conf", WEIR_HEARTBEAT: "never" };
  const output = await runNode(cwd, ["--no-experimental-require-module", "main.cjs"], env);
  expect(output).toEqual({ stdout: "agent\nrefused\ndone\n", stderr: "" });
});

test("its types compile in a strict project, as ES module and as CommonJS, without those of Node", async () => {
  const source = `
    import { type EmbeddedBroker, type StartOptions, startBroker } from "weirmq";
    export async function use(dataDir: string | undefined): Promise<string> {
      const options: StartOptions = { dataDir, nodes: 3, http: { metricsPort: 0 }, onLog: ({ msg }) => msg.length };
      await using broker: EmbeddedBroker = await startBroker(options);
      await broker.nodes[0].kill();
      // @ts-expect-error
      await broker.raiseAlarm("cpu");
      // @ts-expect-error
      await startBroker({ node: 3 });
      return broker.url;
    }
  `;
  const strictest = { strict: true, exactOptionalPropertyTypes: true, noUncheckedIndexedAccess: true };
  const compilerOptions = {
    ...strictest,
    module: "node16",
    target: "es2022",
    lib: ["es2022"],
    types: [],
    noEmit: true,
  };
  const cwd = project({ "a.mts": source, "b.cts": source, "tsconfig.json": JSON.stringify({ compilerOptions }) });
  expect(await runNode(cwd, [join(ROOT, "node_modules/.bin/tsc")])).toEqual({ stdout: "", stderr: "" });
});
