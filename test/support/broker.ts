// Starts brokers for tests, which see them only from outside: through sockets, metrics, the log and the data directory.
import { expect, onTestFinished } from "vitest";
import { startDaemon } from "../../src/daemon/daemon.ts";
import { nodePlatform } from "../../src/platform/platform.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { openChannel, openConnection } from "./clients.ts";
import { ControlledDisk } from "./controlled-disk.ts";
import { Metrics } from "./metrics.ts";
import { serveArgs, temporaryDirectory, Weir } from "./processes.ts";
import { RawClient } from "./raw-client.ts";
import { Arrivals, eventually } from "./waiting.ts";

const ANY_PORTS = { "listeners.tcp.default": 0, "management.tcp.port": 0, "prometheus.tcp.port": 0 };
const realPlatform = nodePlatform();

/** A broker in this process, on a disk and a memory probe that the test controls. It stops with the test. */
export async function startBroker(settings, options) {
  const broker = localBroker(settings, options);
  await broker.start();
  return broker;
}

/** The same, but not yet started. */
export function localBroker(settings = {}, { dataDir = temporaryDirectory(), clockRate = 1 } = {}) {
  return new LocalBroker(settings, dataDir, clockRunningAt(clockRate));
}

/** A real `weir serve`, for tests that kill it or measure its memory. It is killed with the test. */
export async function spawnBroker(settings = {}, { dataDir = temporaryDirectory(), nodeArgs = [] } = {}) {
  const broker = new SpawnedBroker(settings, dataDir, nodeArgs);
  await broker.start();
  return broker;
}

/** The ways in, which are the same wherever the broker runs. */
class Broker {
  port = 0;
  metricsUrl = "";
  managementUrl = "";

  constructor(settings, dataDir) {
    this.settings = settings;
    this.dataDir = dataDir;
  }

  get url() {
    return `amqp://127.0.0.1:${this.port}`;
  }

  connect() {
    return openConnection(this.url);
  }

  /** An amqplib channel in confirm mode, on a connection of its own. */
  async channel() {
    return openChannel(await this.connect());
  }

  /** A raw client that has sent nothing yet. */
  dial() {
    return RawClient.connect(this.port);
  }

  /** A raw client with channel 1 open. */
  async raw(options) {
    return (await this.dial()).open(options);
  }

  /** Calls the HTTP API as guest. */
  async api(method, path, json, headers = {}) {
    const authorization = `Basic ${btoa("guest:guest")}`;
    const request = { method, headers: { authorization, ...headers }, body: JSON.stringify(json) };
    const response = await fetch(`${this.managementUrl}/api${path}`, request);
    const text = await response.text();
    return { status: response.status, body: text === "" ? undefined : JSON.parse(text) };
  }

  async metrics() {
    return new Metrics(await (await fetch(this.metricsUrl)).text());
  }

  async metric(name, labels) {
    return (await this.metrics()).value(name, labels);
  }

  untilMetric(name, value, labels) {
    return eventually(async () => expect(await this.metric(name, labels), name).toBe(value));
  }
}

class LocalBroker extends Broker {
  disk = new ControlledDisk();
  memory = { usedBytes: 0, garbageBytes: 0, heapShare: 0 };
  network = realPlatform.network;
  /** The version and feature level that it reports from its next start, if not this build's. */
  release;
  log = new Arrivals();
  /** The messages of the errors that it may log. Any other fails the test. */
  expectedErrors = [];
  #daemon;
  #fault;
  #expectsFault = false;
  #clock;

  constructor(settings, dataDir, clock) {
    super(settings, dataDir);
    this.#clock = clock;
  }

  async start() {
    await this.open();
    await this.serving();
  }

  /** Resolves when HTTP answers, which is before the node has joined its cluster. */
  async open() {
    const { disk, network } = this;
    const platform = { ...realPlatform, clock: this.#clock, disk, network, memory: probeOf(this.memory) };
    this.#daemon = await startDaemon(this.#readSettings(), loggerInto(this.log), platform, {
      release: this.release,
      // Adding the routes also registers the calls by which the other nodes of a cluster ask for this one's reports.
      isHttpLazy: this.settings.peers === undefined,
    });
    void this.#daemon.failed.then((fault) => {
      this.#fault = fault;
    });
    onTestFinished(() => this.#finish());
    this.metricsUrl = `http://127.0.0.1:${this.#daemon.metrics[0]?.port}/metrics`;
    this.managementUrl = `http://127.0.0.1:${this.#daemon.management[0].port}`;
    this.httpUrls = [...this.#daemon.management, ...this.#daemon.metrics].map(({ url }) => url);
  }

  async serving() {
    const { amqp, amqps } = await this.#daemon.serving;
    this.listeners = { amqp, amqps };
    this.port = amqp[0]?.port;
    this.tlsPort = amqps[0]?.port;
  }

  async stop() {
    const daemon = this.#daemon;
    this.#daemon = undefined;
    // A node that has failed never finishes stopping.
    if (daemon) await Promise.race([daemon.stop(), daemon.failed]);
  }

  reload() {
    return this.#daemon.reload(() => this.#readSettings());
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  /** The node's wall clock jumps ahead. */
  skipWallTime(skippedMs) {
    const { wallMs } = this.#clock;
    this.#clock.wallMs = () => wallMs() + skippedMs;
  }

  /** The node's monotonic clock jumps ahead. Its timers do not. */
  skipTime(skippedMs) {
    const { nowMs } = this.#clock;
    this.#clock.nowMs = () => nowMs() + skippedMs;
  }

  /** Resolves to the node's fatal fault. In a test that does not ask for it, one fails the test. */
  fault() {
    this.#expectsFault = true;
    return this.#daemon.failed;
  }

  /** Resolves to the first log record that has these fields. */
  logged(fields) {
    const wanted = Object.entries(fields);
    return this.log.until((records) => records.find((record) => wanted.every(([key, value]) => record[key] === value)));
  }

  #readSettings() {
    const overrides = Object.entries({ ...ANY_PORTS, data_dir: this.dataDir, ...this.settings })
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => ({ key, value: String(value), origin: "the test" }));
    return loadSettings({ overrides });
  }

  async #finish() {
    this.disk.release();
    await this.stop();
    if (this.#fault && !this.#expectsFault) throw this.#fault;
    expect(this.log.items.filter(({ level, msg }) => level === "error" && !this.expectedErrors.includes(msg))).toEqual(
      [],
    );
  }
}

class SpawnedBroker extends Broker {
  #nodeArgs;

  constructor(settings, dataDir, nodeArgs) {
    super(settings, dataDir);
    this.#nodeArgs = nodeArgs;
  }

  /** A later start keeps the AMQP port, so that clients find their way back. */
  async start() {
    const sets = Object.entries(this.settings).flatMap(([key, value]) => ["--set", `${key}=${value}`]);
    const args = [...serveArgs(this.dataDir), ...sets, "--amqp-port", String(this.port)];
    this.process = new Weir(args, { nodeArgs: this.#nodeArgs });
    const listening = JSON.parse(await this.process.waitFor("stdout", /^.*"msg":"listening".*\n/m));
    this.port = Number(new URL(listening.amqp).port);
    this.metricsUrl = listening.metrics;
    this.managementUrl = listening.management;
  }

  async killAndRestart() {
    await this.process.kill("SIGKILL");
    await this.start();
  }
}

/** A rate above 1 shortens the waits for monitors and heartbeats. */
function clockRunningAt(rate) {
  const { clock } = realPlatform;
  return {
    ...clock,
    nowMs: () => clock.nowMs() * rate,
    after: (delayMs, action) => clock.after(delayMs / rate, action),
    every: (periodMs, action) => clock.every(periodMs / rate, action),
  };
}

function probeOf(memory) {
  return {
    totalBytes: 1_000_000_000,
    usedBytes: () => memory.usedBytes + memory.garbageBytes,
    heapShare: () => memory.heapShare,
    collectGarbage() {
      memory.garbageBytes = 0;
    },
  };
}

function loggerInto(log) {
  const at = (level) => (fields, msg) => log.add({ ...fields, level, msg });
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
