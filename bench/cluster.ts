import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { AmqpEndpoint } from "../src/amqp/client/endpoint.ts";
import { ClientPool } from "../src/cli/perf/client-pool.ts";
import { OperatorError } from "../src/platform/operator-error.ts";

export const BROKERS = ["RabbitMQ", "Weir"] as const;
export type BrokerName = (typeof BROKERS)[number];

const START_TIMEOUT_MS = 120_000;

import { sum } from "../src/primitives/sum.ts";

// The bench has a network namespace to itself, so every port is free.
const AMQP_PORT = 5672;
const PEER_PORT = 25_672;
/** In `/proc/PID/stat`, counted from the field after the name. System time comes next. */
const USER_TIME_FIELD = 11;
const TICKS_PER_SECOND = 100;

/** A throw-away broker with its default settings. It is killed and its data removed at `stop`, or when we exit. */
export class Cluster {
  readonly urls: readonly string[];
  readonly #directory: string;
  readonly #secret = randomUUID();
  readonly #children: ChildProcess[] = [];
  readonly #pidReaders: (() => number | undefined)[] = [];

  constructor(nodes: number, parentDirectory: string) {
    this.urls = Array.from({ length: nodes }, (_, node) => `amqp://127.0.0.1:${AMQP_PORT + node}`);
    this.#directory = mkdtempSync(join(parentDirectory, "weir-bench-"));
    process.on("exit", this.#destroy);
  }

  async start(broker: BrokerName, rabbitmqServer: string): Promise<void> {
    const path = [dirname(rabbitmqServer), process.env.PATH].join(delimiter);
    // Left to Erlang, its port mapper would become a daemon and outlive us.
    if (broker === "RabbitMQ") this.#spawn("epmd", [], { PATH: path });
    for (const node of this.urls.keys()) {
      const home = join(this.#directory, `n${node}`);
      if (broker === "Weir") this.#spawnWeir(node, home);
      else this.#spawnRabbitmq(node, home, rabbitmqServer, path);
    }
    for (const url of this.urls) await this.#awaitLogin(new AmqpEndpoint(url));
  }

  /** The resident memory of the largest node. */
  memoryMiB(): number {
    const residentKiB = this.#pidReaders.map(
      (pid) => /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid()}/status`, "utf8"))?.[1],
    );
    return Math.round(Math.max(...residentKiB.map(Number)) / 1024);
  }

  /** Of all nodes together, since they started. */
  cpuSeconds(): number {
    const ticksOf = (pid: number | undefined): number => {
      const fields = readFileSync(`/proc/${pid}/stat`, "utf8")
        .replace(/^.*\) /s, "")
        .split(" ");
      return Number(fields[USER_TIME_FIELD]) + Number(fields[USER_TIME_FIELD + 1]);
    };
    return sum(this.#pidReaders, (pid) => ticksOf(pid())) / TICKS_PER_SECOND;
  }

  async stop(): Promise<void> {
    const exits = this.#children.filter(isRunning).map((child) => once(child, "exit"));
    process.off("exit", this.#destroy);
    this.#destroy();
    await Promise.all(exits);
  }

  readonly #destroy = (): void => {
    for (const child of this.#children.filter(isRunning)) process.kill(-(child.pid as number), "SIGKILL");
    rmSync(this.#directory, { recursive: true, force: true, maxRetries: 10 });
  };

  #spawnWeir(node: number, home: string): void {
    const peers = this.urls.map((_, peer) => `n${peer}=127.0.0.1:${PEER_PORT + peer}`);
    const flags = {
      "data-dir": home,
      "node-name": `n${node}`,
      "amqp-port": AMQP_PORT + node,
      "management-port": 0,
      "metrics-port": 0,
      ...(peers.length > 1 && { peers: peers.join(",") }),
    };
    const args = ["bin/weir.js", "serve", ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
    const { pid } = this.#spawn(process.execPath, args, { WEIR_CLUSTER_SECRET: this.#secret });
    this.#pidReaders.push(() => pid);
  }

  #spawnRabbitmq(node: number, home: string, server: string, path: string): void {
    const members = this.urls.map(
      (_, peer) => `cluster_formation.classic_config.nodes.${peer + 1} = n${peer}@localhost`,
    );
    mkdirSync(home);
    writeFileSync(join(home, "rabbitmq.conf"), `${members.join("\n")}\n`);
    writeFileSync(join(home, ".erlang.cookie"), this.#secret, { mode: 0o400 });
    this.#spawn(server, [], {
      PATH: path,
      HOME: home,
      RABBITMQ_NODENAME: `n${node}@localhost`,
      RABBITMQ_NODE_PORT: String(AMQP_PORT + node),
      RABBITMQ_DIST_PORT: String(PEER_PORT + node),
      // Every path is set, so that a RabbitMQ installed on this machine lends neither its settings nor its data.
      RABBITMQ_CONF_ENV_FILE: join(home, "rabbitmq-env.conf"),
      RABBITMQ_CONFIG_FILE: join(home, "rabbitmq.conf"),
      RABBITMQ_CONFIG_FILES: join(home, "conf.d"),
      RABBITMQ_ADVANCED_CONFIG_FILE: join(home, "advanced.config"),
      RABBITMQ_ENABLED_PLUGINS_FILE: join(home, "enabled_plugins"),
      RABBITMQ_MNESIA_BASE: join(home, "data"),
      RABBITMQ_LOG_BASE: join(home, "log"),
      RABBITMQ_PID_FILE: join(home, "pid"),
    });
    this.#pidReaders.push(() => Number(readFileSync(join(home, "pid"), "utf8")));
  }

  /** In a process group of its own, which takes its children with it. */
  #spawn(command: string, args: readonly string[], env: NodeJS.ProcessEnv): ChildProcess {
    const output = openSync(join(this.#directory, "output"), "a");
    const child = spawn(command, args, { env, detached: true, stdio: ["ignore", output, output] });
    closeSync(output);
    child.on("error", (error) => console.error(error.message));
    this.#children.push(child);
    return child;
  }

  async #awaitLogin(endpoint: AmqpEndpoint): Promise<void> {
    const deadlineMs = performance.now() + START_TIMEOUT_MS;
    while (performance.now() < deadlineMs && this.#children.every(isRunning)) {
      try {
        return await (await new ClientPool(() => {}).open(endpoint)).close();
      } catch {
        await delay(100);
      }
    }
    const output = readFileSync(join(this.#directory, "output"), "utf8");
    throw new OperatorError(`the broker did not start. Its last words:\n${output.slice(-2000)}`);
  }
}

function isRunning({ pid, exitCode, signalCode }: ChildProcess): boolean {
  return pid !== undefined && exitCode === null && signalCode === null;
}
