// Mixed traffic on three real nodes, with kills, restarts and alarms. docs/testing.md describes it.
import { randomInt, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { integerFlag, textFlag, withDefault } from "../../src/cli/command-line/flags.ts";
import { freePorts } from "../../src/daemon/local-cluster.ts";
import { scriptFlags } from "../flags.ts";
import { Gauges } from "./gauges.ts";
import { SoakNode } from "./node.ts";
import { Traffic } from "./traffic.ts";

const READ_PERIOD_MS = 1000;
const ALARM_MS = 2000;
const DRAIN_MS = 30_000;
/** A run that is this late has hung. */
const GRACE_MS = 120_000;

const { seconds, wrap } = scriptFlags("soak", {
  describe: "Run mixed traffic on three nodes, with kills, restarts and alarms",
  flags: {
    seconds: withDefault(1200, integerFlag(20, 86_400, "How long the traffic runs")),
    wrap: textFlag("COMMAND", "A command to start each node under, such as one that limits its memory"),
  },
});
const calmMs = Math.min(30_000, (seconds * 1000) / 10);

const directory = mkdtempSync(join(tmpdir(), "weir-soak-"));
const ports = await freePorts(6);
const names = ["n1", "n2", "n3"];
const peers = names.map((name, i) => `${name}=127.0.0.1:${ports[3 + i]}`).join(",");
const secret = randomUUID();
const wrapper = wrap?.split(" ") ?? [];
const nodes = names.map(
  (name, i) =>
    new SoakNode({ name, port: ports[i] as number, peers, secret, dataDir: join(directory, name), wrapper, fault }),
);
const [witness, ...victims] = nodes as [SoakNode, ...SoakNode[]];

process.on("exit", () => {
  for (const node of nodes) void node.stop("SIGKILL");
  rmSync(directory, { recursive: true, force: true, maxRetries: 10 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => fault(`ended by ${signal}`));
setTimeout(() => fault("the run has hung"), seconds * 1000 + GRACE_MS);

function fault(text: string): never {
  console.error(`FAILED after ${Math.round(process.uptime())} s: ${text}`);
  process.exit(1);
}

async function restart(node: SoakNode, signal: NodeJS.Signals, ...settings: string[]): Promise<void> {
  await node.stop(signal);
  await delay(randomInt(calmMs / 4));
  await node.start(...settings);
}

/** A node that starts with a limit that it cannot meet blocks the publishers of all three. */
async function alarm(node: SoakNode, setting: string, metric: string): Promise<void> {
  await restart(node, "SIGTERM", setting);
  await delay(ALARM_MS);
  if ((await node.metrics())(metric) !== 1) fault(`${setting} raised no alarm`);
  await node.stop("SIGTERM");
  await node.start();
}

const MOVES: readonly (readonly [string, (node: SoakNode) => Promise<void>])[] = [
  ["kills", (node) => restart(node, "SIGKILL")],
  ["memory alarms", (node) => alarm(node, "vm_memory_high_watermark.absolute=1MiB", "alarms_memory_used_watermark")],
  ["restarts", (node) => restart(node, "SIGTERM")],
  ["disk alarms", (node) => alarm(node, "disk_free_limit.absolute=1000000GB", "alarms_free_disk_space_watermark")],
];

await Promise.all(nodes.map((node) => node.start()));
const traffic = new Traffic(nodes.map(({ url }) => url));
const gauges = new Gauges(nodes, witness);
const moves: Record<string, number> = {};
await traffic.start();
const endMs = performance.now() + seconds * 1000;
console.log(`Soaking for ${seconds} s in ${directory}`);

async function disturb(): Promise<void> {
  for (let turn = 0; performance.now() + calmMs < endMs; turn++) {
    const [name, move] = MOVES[turn % MOVES.length] as (typeof MOVES)[number];
    const { confirmed } = traffic.counts;
    await delay(calmMs);
    if (traffic.counts.confirmed === confirmed) fault(`nothing was confirmed in ${calmMs} ms of calm`);
    await move(victims[randomInt(victims.length)] as SoakNode);
    moves[name] = (moves[name] ?? 0) + 1;
  }
}

async function watch(): Promise<void> {
  for (; performance.now() < endMs; await delay(READ_PERIOD_MS)) await gauges.read();
}

await Promise.all([disturb(), watch()]);
await traffic.drain(DRAIN_MS);

const { counts, owed } = traffic;
console.table({ ...moves, ...counts, lost: owed.size });
console.log("The lowest reading in each quarter of the run, and the highest of all:");
console.table(
  Object.fromEntries(
    gauges.all.map(({ name, floors, readings, isFlat }) => [
      name,
      {
        ...Object.fromEntries(floors.map((floor, i) => [`Q${i + 1}`, Math.round(floor)])),
        peak: Math.round(Math.max(...readings)),
        flat: isFlat,
      },
    ]),
  ),
);
const failures = [
  ...(owed.size > 0 ? [`confirmed messages never came, such as number ${[...owed].slice(0, 10).join(", ")}`] : []),
  ...(counts.damaged > 0 ? ["bodies were damaged"] : []),
  ...gauges.all.filter(({ isFlat }) => !isFlat).map(({ name }) => `${name} has grown`),
];
await Promise.all(nodes.map((node) => node.stop("SIGKILL")));
if (failures.length > 0) fault(failures.join("; "));
console.log("Nothing confirmed was lost, and memory, disk and descriptors stayed flat.");
process.exit(0);
