import { parseArgs } from "node:util";
import { PLANTS } from "./plants.ts";
import { World } from "./world.ts";

const USAGE = `usage: npm run simulate -- [FIRST [COUNT]] [--trace] [--keep-going] [--json] [--plant ${Object.keys(PLANTS).join("|")}]`;
const flag = { type: "boolean" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { trace: flag, "keep-going": flag, json: flag, plant: { type: "string" } },
});
const [first = 1, count = positionals.length === 0 ? 1000 : 1] = positionals.map(Number);
if (!Number.isInteger(first) || !Number.isInteger(count) || count < 1 || (values.plant && !PLANTS[values.plant])) {
  console.error(USAGE);
  process.exit(2);
}
PLANTS[values.plant]?.();
// Nodes make many small Buffers, and each new pool is dear.
Buffer.poolSize = 256 * 1024;

const report = { failures: [], counts: {}, fingerprints: [] };
for (let seed = first; seed < first + count; seed++) {
  const { failure, counts, fingerprint } = await new World(seed, values.trace ? console.log : undefined).run();
  for (const [what, times] of Object.entries(counts)) report.counts[what] = (report.counts[what] ?? 0) + times;
  const doneCount = report.fingerprints.push(fingerprint);
  if (doneCount % 500 === 0) console.error(`${doneCount} of ${count} seeds`);
  if (!failure) continue;
  const replay = `npm run simulate -- ${seed} --trace${values.plant ? ` --plant ${values.plant}` : ""}`;
  report.failures.push(`seed ${seed} fails ${failure}\n  replay it with: ${replay}`);
  console.error(report.failures.at(-1));
  if (!values["keep-going"]) break;
}

if (values.json) {
  console.log(JSON.stringify(report));
} else {
  const { user, system } = process.cpuUsage();
  const seedCount = report.fingerprints.length;
  for (const what of Object.keys(report.counts).sort()) console.log(String(report.counts[what]).padStart(9), what);
  const cpuMs = Math.round((user + system) / 1000 / seedCount);
  console.log(`${seedCount} seeds from ${first}, ${report.failures.length} failed, ${cpuMs} ms of CPU a seed`);
}
process.exitCode = report.failures.length > 0 ? 1 : 0;
