import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Small, so that a modest load turns the log and the cache over many times. */
export const SEGMENT_MIB = 2;
const SETTINGS = [`storage.segment_size=${SEGMENT_MIB}MiB`, "storage.cache_size=4MiB"];
/** pino's levels. */
const FAULT_LEVELS: readonly unknown[] = ["error", "fatal", 50, 60];

export interface NodeOptions {
  readonly name: string;
  readonly port: number;
  readonly peers: string;
  readonly secret: string;
  readonly dataDir: string;
  /** A command that ends by becoming the one that follows it. */
  readonly wrapper: readonly string[];
  /** It has logged an error, or ended unasked. */
  fault(text: string): void;
}

/** A real `weir serve`, which keeps its ports and its data over restarts. */
export class SoakNode {
  readonly name: string;
  readonly url: string;
  readonly #options: NodeOptions;
  #child: ChildProcess | undefined;
  #metricsUrl = "";

  constructor(options: NodeOptions) {
    this.#options = options;
    this.name = options.name;
    this.url = `amqp://127.0.0.1:${options.port}`;
  }

  get diskBytes(): number {
    const { dataDir } = this.#options;
    const sizeOf = (file: string): number => statSync(join(dataDir, file), { throwIfNoEntry: false })?.size ?? 0;
    return readdirSync(dataDir).reduce((total, file) => total + sizeOf(file), 0);
  }

  /** Resolves when it serves. */
  start(...settings: string[]): Promise<void> {
    const { name, port, peers, secret, dataDir, wrapper, fault } = this.#options;
    const flags = {
      "node-name": name,
      "data-dir": dataDir,
      "amqp-port": port,
      "management-port": 0,
      "metrics-port": 0,
      peers,
    };
    const args = [
      ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
      ...[...SETTINGS, ...settings].map((setting) => `--set=${setting}`),
    ];
    const env = { WEIR_CLUSTER_SECRET: secret, PATH: process.env.PATH };
    const [program, ...words] = [...wrapper, process.execPath, "bin/weir.js", "serve", ...args];
    const child = spawn(program as string, words, {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.#child = child;
    child.on("exit", (status, signal) => this.#child === child && fault(`${name} ended with ${signal ?? status}`));
    return new Promise((resolve) => {
      createInterface(child.stdout).on("line", (line) => {
        // A kill may cut the last line short.
        const { level, msg, metrics } = line.endsWith("}") ? JSON.parse(line) : ({} as Record<string, string>);
        if (FAULT_LEVELS.includes(level)) fault(line);
        if (msg !== "listening") return;
        this.#metricsUrl = metrics;
        resolve();
      });
    });
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill(signal)) await once(child, "exit");
  }

  /** One scrape, as a way to look up metrics that have no labels. */
  async metrics(): Promise<(name: string) => number> {
    const text = await (await fetch(this.#metricsUrl)).text();
    return (name) => Number(new RegExp(`^\\w*${name} (\\S+)$`, "m").exec(text)?.[1]);
  }
}
