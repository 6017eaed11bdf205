import { type BootDefinitions, bootDefinitionsOf, parseBootDefinitions } from "../../daemon/boot-definitions.ts";
import { EPHEMERAL_DEFAULTS, ephemeralDisk, FREE_PORTS, type NodeUrls } from "../../daemon/ephemeral.ts";
import { localCluster } from "../../daemon/local-cluster.ts";
import { RESOURCES, type Resource } from "../../flow/alarms.ts";
import type { EphemeralDisk } from "../../platform/ephemeral-disk.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Platform } from "../../platform/platform.ts";
import { pollUntil } from "../../primitives/time-limit.ts";
import { IGNORED_WARNING, loadSettings } from "../../settings/load.ts";
import type { Settings } from "../../settings/schema.ts";
import { type BrokerControls, type Launch, STOPPED } from "../messages.ts";
import { checkDataDir } from "./data-dir.ts";
import { withDefaults } from "./definitions.ts";
import { type LogSink, loggerInto } from "./logger.ts";
import { lastingPorts, withLastingPorts } from "./ports.ts";
import { SupervisedNode } from "./supervised-node.ts";

/** Another program may take a port between its choice and its use. */
const START_ATTEMPTS = 3;
const READINESS_POLL = { limitMs: 30_000, periodMs: 2 };
/** Less than this is not worth a garbage collection. */
const COLLECT_ABOVE_BYTES = 16 * 1024 * 1024;

/** Starts, stops and disturbs the nodes of one embedded broker, one request at a time. */
export class Supervisor implements BrokerControls {
  readonly #launch: Launch;
  readonly #platform: Platform;
  readonly #settings: Settings;
  readonly #definitions: BootDefinitions | undefined;
  readonly #log: LogSink | undefined;
  readonly #disk: EphemeralDisk | undefined;
  #nodes: SupervisedNode[] = [];
  #lastTurn: Promise<unknown> = Promise.resolve();
  #isStopping = false;

  constructor(launch: Launch, platform: Platform, log: LogSink) {
    const { assignments, isInMemory, definitionsJson } = launch;
    const ignored = new Set<string>();
    const defaults = isInMemory ? EPHEMERAL_DEFAULTS : FREE_PORTS;
    const settings = loadSettings({ defaults, overrides: assignments, ignored });
    if (!isInMemory) checkDataDir(settings.data_dir, launch.nodeCount);
    this.#launch = launch;
    this.#settings = settings;
    const definitions = definitionsJson ? parseBootDefinitions(definitionsJson) : bootDefinitionsOf(settings);
    this.#definitions = definitions && withDefaults(definitions, settings);
    this.#log = launch.isLogWanted ? log : undefined;
    this.#disk = isInMemory ? ephemeralDisk(settings, platform.memory) : undefined;
    this.#platform = { ...platform, disk: this.#disk ?? platform.disk };
    if (ignored.size > 0) loggerInto(this.#log, settings).warn({ keys: [...ignored] }, IGNORED_WARNING);
  }

  /** If it rejects, nothing is left running. */
  async start(attemptsLeft: number = START_ATTEMPTS): Promise<NodeUrls[]> {
    this.#nodes = await this.#planNodes();
    try {
      await this.#startAll();
      return await Promise.all(this.#nodes.map((node) => node.describe()));
    } catch (error) {
      await this.#discard();
      const isPortTaken = ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code === "EADDRINUSE";
      if (isPortTaken && attemptsLeft > 1) return this.start(attemptsLeft - 1);
      throw error;
    }
  }

  reset(): Promise<void> {
    return this.#inTurn(async () => {
      if (!this.#disk) throw new OperatorError("reset() is for a broker in memory: it does not delete a dataDir");
      await this.#discard();
      await this.#startAll();
    });
  }

  restart(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#forAll((node) => node.stop());
      await this.#startAll();
    });
  }

  raiseAlarm(resource: unknown): Promise<void> {
    return this.#inTurn(() => this.#forceAlarm(resourceNamed(resource), true));
  }

  clearAlarm(resource: unknown): Promise<void> {
    return this.#inTurn(async () => {
      for (const named of resource === undefined ? RESOURCES : [resourceNamed(resource)]) {
        await this.#forceAlarm(named, false);
      }
    });
  }

  dropConnections(): Promise<void> {
    return this.#inTurn(() => this.#forAll((node) => node.dropConnections()));
  }

  killNode(index: number): Promise<void> {
    return this.#inTurn(async () => this.#nodes[index]?.kill());
  }

  restartNode(index: number): Promise<void> {
    return this.#inTurn(async () => {
      await this.#nodes[index]?.stop();
      await this.#start(this.#nodes.slice(index, index + 1));
    });
  }

  stop(): Promise<void> {
    this.#isStopping = true;
    return this.#inTurn(() => (this.#disk ? this.#discard() : this.#forAll((node) => node.stop())));
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const turn = this.#lastTurn.then(work);
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  async #planNodes(): Promise<SupervisedNode[]> {
    const { nodeCount, hasHttp } = this.#launch;
    const platform = this.#platform;
    const planned =
      nodeCount === 1 ? [this.#settings] : await localCluster(this.#settings, nodeCount, platform.random, lastingPorts);
    // A single node's routes serve only its own requests. In a cluster they also serve those of the other nodes.
    const options = { hasHttp, isHttpLazy: nodeCount === 1, definitions: this.#definitions, keepsDefaultUser: true };
    return (await withLastingPorts(planned)).map(
      (settings) => new SupervisedNode(settings, loggerInto(this.#log, settings), platform, options),
    );
  }

  #startAll(): Promise<void> {
    return this.#start(this.#nodes);
  }

  /** Waits until the running nodes serve and see each other, so that a queue that is declared next gets them all. */
  async #start(nodes: readonly SupervisedNode[]): Promise<void> {
    for (const node of nodes) await node.start();
    const running = this.#nodes.filter(({ isRunning }) => isRunning);
    if (2 * running.length <= this.#nodes.length) return;
    const refused = (): SupervisedNode | undefined => running.find(({ refusal }) => refusal);
    const isReady = (): boolean => running.every((node) => node.servesWith(running));
    await pollUntil(this.#platform.clock, READINESS_POLL, () => this.#isStopping || !!refused() || isReady());
    if (isReady()) return;
    const node = refused();
    const error = node?.refusal;
    await node?.kill();
    const hint = this.#disk ? "" : "; was the dataDir made with another number of nodes?";
    const late = `the nodes did not serve within ${READINESS_POLL.limitMs / 1000} s${hint}`;
    throw error ?? new OperatorError(this.#isStopping ? STOPPED : late);
  }

  /** Sends the clients away in good order. The nodes then need no clean stop, if their data is not to last. */
  async #discard(): Promise<void> {
    await this.#forAll((node) => node.closeConnections());
    await this.#forAll((node) => node.kill());
    if ((this.#disk?.erase() ?? 0) > COLLECT_ABOVE_BYTES) this.#platform.memory.collectGarbage();
  }

  async #forceAlarm(resource: Resource, isForced: boolean): Promise<void> {
    const running = this.#nodes.filter(({ isRunning }) => isRunning);
    for (const node of running) node.alarms?.force(resource, isForced);
    // Until a node has heard that the others' alarms have ended too, it still blocks its publishers.
    const hasHeard = ({ alarms }: SupervisedNode): boolean =>
      running.every((other) => !alarms?.isRaised(resource, other.name) || other.alarms?.isRaised(resource));
    await pollUntil(this.#platform.clock, READINESS_POLL, () => this.#isStopping || running.every(hasHeard));
  }

  async #forAll(action: (node: SupervisedNode) => Promise<void>): Promise<void> {
    await Promise.all(this.#nodes.map(action));
  }
}

function resourceNamed(given: unknown): Resource {
  const resource = RESOURCES.find((name) => name === given);
  if (!resource) throw new OperatorError(`an alarm is for "memory" or "disk", not ${JSON.stringify(String(given))}`);
  return resource;
}
