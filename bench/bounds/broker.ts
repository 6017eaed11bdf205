import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type ConfirmChannel, connect } from "amqplib";
import type { AmqpClient } from "../../src/amqp/client/client.ts";
import { AmqpEndpoint } from "../../src/amqp/client/endpoint.ts";
import { ClientPool } from "../../src/cli/perf/client-pool.ts";
import type { Reading, Request } from "./probe.ts";

const PROBED = ["--expose-gc", "--import", new URL("./probe.js", import.meta.url).href];
const FIRST_PEER_PORT = 26_672;
const SMALL_DIRECTORY_BYTES = 512 * 2 ** 20;
const POLL_MS = 500;

/** A real process with the default settings, and the clients that it was given. */
export class Broker {
  readonly #directory = mkdtempSync(join(tmpdir(), "weir-bounds-"));
  readonly #flags: readonly string[];
  #clients = newClients();
  #child: ChildProcess | undefined;
  #url = "";
  #managementUrl = "";

  constructor(flags: readonly string[]) {
    this.#flags = flags;
    process.on("exit", this.#remove);
  }

  get port(): number {
    return Number(new URL(this.#url).port);
  }

  get directoryBytes(): number {
    const sizeOf = (name: string): number =>
      statSync(join(this.#directory, name), { throwIfNoEntry: false })?.size ?? 0;
    return readdirSync(this.#directory).reduce((total, name) => total + sizeOf(name), 0);
  }

  async start(): Promise<void> {
    const ports = ["--amqp-port=0", "--management-port=0", "--metrics-port=0"];
    const child = fork("bin/weir.js", ["serve", `--data-dir=${this.#directory}`, ...ports, ...this.#flags], {
      execArgv: PROBED,
      env: { WEIR_CLUSTER_SECRET: "a secret for loopback only" },
      stdio: ["ignore", "pipe", "inherit", "ipc"],
    });
    this.#child = child;
    this.#url = await new Promise((resolve, reject) => {
      child.on("exit", () => reject(new Error("the broker did not start")));
      createInterface(child.stdout as Readable).on("line", (line) => {
        if (!line.includes('"msg":"listening"')) return;
        const { amqp, management } = JSON.parse(line);
        this.#managementUrl = management;
        resolve(`amqp://127.0.0.1:${new URL(amqp).port}`);
      });
    });
  }

  /** For traffic that amqplib would be too slow for. */
  client(): Promise<AmqpClient> {
    return this.#clients.open(new AmqpEndpoint(this.#url));
  }

  async channel(): Promise<ConfirmChannel> {
    const connection = await connect(this.#url, { noDelay: true });
    // It ends when the broker is killed.
    return connection.on("error", () => {}).createConfirmChannel();
  }

  resetClients(): void {
    this.#clients.abort();
    this.#clients = newClients();
  }

  read(): Promise<Reading> {
    return this.#ask("read");
  }

  async unbatch(): Promise<void> {
    await this.#ask("unbatch");
  }

  /** Calls the HTTP API as guest. */
  async api<T>(method: string, path: string, json?: object): Promise<T> {
    const headers = { authorization: `Basic ${btoa("guest:guest")}` };
    const response = await fetch(`${this.#managementUrl}/api${path}`, {
      method,
      headers,
      body: json ? JSON.stringify(json) : null,
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} failed with ${response.status}: ${text}`);
    return JSON.parse(text || "null");
  }

  /** Resolves when it has deleted what it no longer needs. */
  async untilSmall(): Promise<void> {
    while (this.directoryBytes > SMALL_DIRECTORY_BYTES) await sleep(POLL_MS);
  }

  async kill(): Promise<void> {
    this.resetClients();
    if (this.#child?.kill("SIGKILL")) await once(this.#child, "exit");
  }

  async destroy(): Promise<void> {
    await this.kill();
    process.off("exit", this.#remove);
    this.#remove();
  }

  async #ask(request: Request): Promise<Reading> {
    const child = this.#child as ChildProcess;
    child.send(request);
    return (await once(child, "message"))[0];
  }

  readonly #remove = (): void => {
    this.#child?.kill("SIGKILL");
    rmSync(this.#directory, { recursive: true, force: true, maxRetries: 10 });
  };
}

function newClients(): ClientPool {
  return new ClientPool((error) => {
    throw error;
  });
}

/** Gives `work` fresh nodes of one cluster, and removes them afterwards. */
export async function withBrokers<T>(
  count: number,
  work: (first: Broker, ...others: Broker[]) => Promise<T>,
): Promise<T> {
  const names = Array.from({ length: count }, (_, node) => `n${node}`);
  const peers = names.map((name, node) => `${name}=127.0.0.1:${FIRST_PEER_PORT + node}`).join(",");
  const brokers = names.map((name) => new Broker(count > 1 ? [`--node-name=${name}`, `--peers=${peers}`] : []));
  try {
    await Promise.all(brokers.map((broker) => broker.start()));
    return await work(brokers[0] as Broker, ...brokers.slice(1));
  } finally {
    await Promise.all(brokers.map((broker) => broker.destroy()));
  }
}
