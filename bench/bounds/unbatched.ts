import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../../src/cli/perf/report.ts";
import { type Broker, withBrokers } from "./broker.ts";
import { MIB, type Outcome } from "./outcome.ts";
import { declare, drain, fill, secondsOf } from "./traffic.ts";

const MAX_MEMORY_MIB = 300;
const MAX_RESTART_SECONDS = 3;
const MAX_STALL_MS = 100;
const POLL_MS = 200;
const QUEUE = "/queues/quorum/%2F/q";

interface Member {
  readonly role: string;
  readonly term?: number;
}

/** A deep queue in which each message came in a command of its own: with one member, with three, and with one again. */
export function unbatched(scale: number): Promise<Outcome> {
  const load = { queue: "q", count: Math.ceil(20e6 * scale), bodyBytes: 100 };
  const more = { ...load, count: Math.ceil(load.count / 40) };
  const rows: string[][] = [];
  const misses: string[] = [];

  /** A stall counts only where one node has the machine to itself. */
  const step = async (name: string, nodes: readonly Broker[], work: () => Promise<unknown>): Promise<number> => {
    const seconds = await secondsOf(work);
    const readings = await Promise.all(nodes.map((node) => node.read()));
    const peakMiB = Math.max(...readings.map(({ peakResidentBytes }) => peakResidentBytes)) / MIB;
    const stallMs = Math.max(...readings.map(({ longestStallMs }) => longestStallMs));
    rows.push([name, figure(seconds), figure(peakMiB), figure(stallMs)]);
    console.error(rows.at(-1)?.join("  "));
    if (peakMiB >= MAX_MEMORY_MIB) misses.push(`${name}: a node takes ${MAX_MEMORY_MIB} MiB`);
    if (nodes.length === 1 && stallMs >= MAX_STALL_MS) misses.push(`${name}: the node stalls for ${MAX_STALL_MS} ms`);
    return seconds;
  };

  return withBrokers(3, async (leader, ...others) => {
    const all = [leader, ...others];
    const members = (): Promise<Member[]> => leader.api("GET", `${QUEUE}/status`);
    const latestTerm = async (): Promise<number> => Math.max(...(await members()).map(({ term = 0 }) => term));
    await declare(await leader.channel(), "q", { "x-quorum-initial-group-size": 1 });
    await leader.unbatch();
    await leader.read();
    await step(`Publish ${figure(load.count)} to one member`, [leader], async () => fill(await leader.client(), load));

    await leader.kill();
    const restartSeconds = await secondsOf(async () => {
      await leader.start();
      const { messageCount } = await (await leader.channel()).checkQueue("q");
      if (messageCount !== load.count) throw new Error(`${messageCount} of ${load.count} messages came back`);
    });
    const [restarted] = await Promise.all([leader.read(), ...others.map((node) => node.read())]);
    rows.push(["Restart after SIGKILL", figure(restartSeconds), figure(restarted.peakResidentBytes / MIB), "-"]);
    if (restartSeconds > MAX_RESTART_SECONDS) misses.push(`a restart takes over ${MAX_RESTART_SECONDS} s`);

    const firstTerm = await latestTerm();
    for (const [i, node] of ["n1", "n2"].entries()) {
      await step(`Blank member ${i + 1} catches up`, all, async () => {
        await leader.api("POST", `${QUEUE}/replicas/add`, { node });
        while ((await members()).filter(({ role }) => role === "follower").length <= i) await sleep(POLL_MS);
      });
    }
    await leader.unbatch();
    await step(`Publish ${figure(more.count)} to three members`, all, async () => fill(await leader.client(), more));
    await step("Consume as many from three", all, async () => drain(await leader.client(), more));
    if ((await latestTerm()) !== firstTerm) misses.push("the queue has had an election");

    for (const node of ["n1", "n2"]) await leader.api("DELETE", `${QUEUE}/replicas/delete`, { node });
    await Promise.all(others.map((node) => node.untilSmall()));
    await leader.read();
    await step("Consume the rest from one", [leader], async () => drain(await leader.client(), load));
    return { head: ["Step", "Time, s", "Peak memory so far, MiB", "Longest stall, ms"], rows, misses };
  });
}
