import { readFileSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { textFlag, UsageError, withDefault } from "../../src/cli/command-line/flags.ts";
import { describeMachine } from "../figures.ts";
import { scriptFlags } from "../flags.ts";
import { fillRegion, table } from "../regions.ts";
import { delayedExchange, deliveryTimes } from "./delays.ts";
import { deep } from "./depth.ts";
import { disk } from "./disk.ts";
import { messageGroups } from "./message-groups.ts";
import { objects, reconnects } from "./objects.ts";
import type { Scenario } from "./outcome.ts";
import { protocols } from "./protocols.ts";
import { unbatched } from "./unbatched.ts";

const PAGE = "docs/capacity.md";
const SCENARIOS: Readonly<Record<string, Scenario>> = {
  disk,
  deep,
  unbatched,
  "delivery-times": deliveryTimes,
  "delayed-exchange": delayedExchange,
  groups: messageGroups,
  objects,
  protocols,
  reconnects,
};

const flags = scriptFlags("bounds", {
  describe: "Measure how much one node holds, and write the figures into the docs",
  flags: {
    only: textFlag("LIST", `Some of ${Object.keys(SCENARIOS).join(", ")}, with commas between them`),
    scale: withDefault("1", textFlag("FACTOR", "Multiply the sizes, and leave the page alone")),
  },
});
const only = flags.only?.split(",");
const scale = Number(flags.scale);
if (only?.some((name) => !(name in SCENARIOS)))
  throw new UsageError(`--only takes ${Object.keys(SCENARIOS).join(", ")}`);
if (!(scale > 0)) throw new UsageError("--scale takes a number above 0");

function write(region: string, text: string): void {
  if (scale === 1) writeFileSync(PAGE, fillRegion(readFileSync(PAGE, "utf8"), region, text));
}

// Exiting is what stops the brokers.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));

let status = 0;
for (const [name, scenario] of Object.entries(SCENARIOS)) {
  if (only && !only.includes(name)) continue;
  const { head, rows, misses } = await scenario(scale);
  const method = `One run on ${new Date().toISOString().slice(0, 10)}, ending at a load average of ${loadavg()[0]?.toFixed(1)}.`;
  const text = [table(head, rows), method, ...misses.map((miss) => `**Missed:** ${miss}.`)].join("\n\n");
  console.log(`${name}, at ${Math.round(process.uptime())} s\n\n${text}\n`);
  write(name, text);
  write("machine", table(["", ""], Object.entries(describeMachine(tmpdir())), 2) as string);
  if (misses.length > 0) status = 1;
}
process.exit(status);
