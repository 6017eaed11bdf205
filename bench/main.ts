import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { explain } from "../src/amqp/client/errors.ts";
import type { LoadPlan } from "../src/cli/perf/plan.ts";
import { speedLine, tableHead } from "../src/cli/perf/report.ts";
import { planWith, SWEEPS, type SweptOption } from "../src/cli/perf/sweep.ts";
import { OperatorError } from "../src/platform/operator-error.ts";
import { type BrokerName, Cluster } from "./cluster.ts";
import { loadFigures } from "./figures.ts";
import { measure } from "./measure.ts";
import { type Options, readOptions } from "./options.ts";
import { writePages } from "./pages.ts";
import { SCENARIOS, STRATEGIES, TUNING } from "./scenarios.ts";

interface Job {
  readonly part: string;
  readonly key: string;
  readonly plan: LoadPlan;
  readonly hasBystander?: boolean;
}

/** The jobs that share one start of a broker. */
interface Shift {
  readonly broker: BrokerName;
  readonly nodes: number;
  readonly jobs: readonly Job[];
}

const LABEL_WIDTH = 22;

/** Lets the first short run for the tuning page meet compiled code, as the later ones do. */
const PRIMER: LoadPlan = { ...TUNING, warmupSeconds: 0, seconds: 1 };

/**
 * Real producers keep their send buffers on their own machines. A thousand local ones would use up the kernel's TCP
 * memory, so the bench starts itself again in a network namespace where those buffers are small.
 */
function rerunInNamespace(): number {
  const setUp = 'ip link set lo up && echo 4096 16384 262144 > /proc/sys/net/ipv4/tcp_wmem && exec "$@"';
  const args = [
    ...(process.getuid?.() === 0 ? [] : ["--map-root-user"]),
    "--net",
    "sh",
    "-c",
    setUp,
    "sh",
    ...process.argv,
  ];
  const { status, error } = spawnSync("unshare", args, {
    stdio: "inherit",
    env: { ...process.env, BENCH_IN_NAMESPACE: "1" },
  });
  if (error) throw new OperatorError(`the bench needs Linux and its unshare command (${error.message})`);
  return status ?? 1;
}

function shifts({ brokers, parts }: Options): Shift[] {
  const compared = [1, 3].flatMap((nodes) =>
    brokers.map((broker) => {
      const scenarios = SCENARIOS.filter((scenario) => scenario.nodes === nodes);
      return {
        broker,
        nodes,
        jobs: scenarios.map((each) => ({ ...each, part: each.name, key: `${each.name}/${broker}` })),
      };
    }),
  );
  const tuning: Job[] = [
    ...STRATEGIES.map((name) => ({
      part: "strategies",
      key: `strategy/${name}`,
      plan: { ...TUNING, confirmStrategy: name },
    })),
    ...(Object.keys(SWEEPS) as SweptOption[]).flatMap((part) =>
      SWEEPS[part].values.map((value) => ({ part, key: `${part}/${value}`, plan: planWith(TUNING, part, value) })),
    ),
  ];
  const all: Shift[] = [...compared, { broker: "Weir", nodes: 1, jobs: tuning }];
  return all
    .map((shift) => ({ ...shift, jobs: shift.jobs.filter(({ part }) => parts.includes(part)) }))
    .filter(({ broker, jobs }) => brokers.includes(broker) && jobs.length > 0);
}

/** A failed run costs only its own figures. Returns the exit status. */
async function bench(options: Options): Promise<number> {
  const path = join(options.docsDirectory, "charts", "figures.json");
  const figures = loadFigures(path, options.dataDirectory);
  let status = 0;
  const complain = (what: string, error: unknown): void => {
    console.error(`${what} failed: ${explain(error)}`);
    status = 1;
  };
  console.log(tableHead("".padEnd(LABEL_WIDTH)));
  for (const { broker, nodes, jobs } of shifts(options)) {
    const cluster = new Cluster(nodes, options.dataDirectory);
    try {
      await cluster.start(broker, options.rabbitmqServer);
      await measure(cluster, PRIMER, false, 1);
      for (const { key, plan, hasBystander = false } of jobs) {
        delete figures.results[key];
        try {
          const result = await measure(cluster, { ...plan, ...options.times }, hasBystander, options.runs);
          figures.results[key] = { ...result, date: new Date().toISOString().slice(0, 10) };
          console.log(speedLine(key.padEnd(LABEL_WIDTH), result, [`at ${Math.round(process.uptime())} s`]));
        } catch (error) {
          complain(key, error);
        }
        writePages(figures, options.docsDirectory);
        writeFileSync(path, `${JSON.stringify(figures)}\n`);
      }
    } catch (error) {
      complain(broker, error);
    }
    await cluster.stop();
  }
  return status;
}

try {
  const options = readOptions(process.argv.slice(2));
  // Exiting is what stops the brokers.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));
  process.exit(process.env.BENCH_IN_NAMESPACE ? await bench(options) : rerunInNamespace());
} catch (error) {
  if (!(error instanceof OperatorError)) throw error;
  console.error(error.message);
  process.exit(1);
}
