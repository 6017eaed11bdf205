import { type Daemon, type DaemonOptions, startDaemon } from "../../daemon/daemon.ts";
import { type NodeUrls, urlsOf } from "../../daemon/ephemeral.ts";
import type { Alarms } from "../../flow/alarms.ts";
import { assert } from "../../platform/assert.ts";
import type { Logger } from "../../platform/logger.ts";
import type { Platform } from "../../platform/platform.ts";
import type { Settings } from "../../settings/schema.ts";
import { HaltablePlatform } from "./haltable-platform.ts";

/** From one start of a node to its end. */
interface NodeRun {
  readonly platform: HaltablePlatform;
  readonly daemon: Daemon;
  isServing: boolean;
  refusal?: Error;
}

/** A node that can be started again and again, on the same ports and data. */
export class SupervisedNode {
  readonly name: string;
  readonly #settings: Settings;
  readonly #logger: Logger;
  readonly #platform: Platform;
  readonly #options: DaemonOptions;
  #run: NodeRun | undefined;

  constructor(settings: Settings, logger: Logger, platform: Platform, options: DaemonOptions) {
    this.name = settings.node_name;
    this.#settings = settings;
    this.#logger = logger;
    this.#platform = platform;
    this.#options = options;
  }

  get isRunning(): boolean {
    return this.#run !== undefined;
  }

  /** Why it has started and will never serve. */
  get refusal(): Error | undefined {
    return this.#run?.refusal;
  }

  get alarms(): Alarms | undefined {
    return this.#run?.daemon.node.context.alarms;
  }

  /** Resolves before the node has joined its cluster. */
  async start(): Promise<void> {
    const platform = new HaltablePlatform(this.#platform);
    const logger = platform.silencing(this.#logger);
    const daemon = await startDaemon(this.#settings, logger, platform.parts, this.#options).catch(async (error) => {
      await platform.halt();
      throw error;
    });
    const run: NodeRun = { platform, daemon, isServing: false };
    this.#run = run;
    daemon.serving.then(
      () => Object.assign(run, { isServing: true }),
      (refusal: Error) => Object.assign(run, { refusal }),
    );
    // Nothing catches it, so it ends the thread, as it would end the process of `weir serve`.
    void daemon.failed.then((fault) => {
      if (this.#run === run) throw fault;
    });
  }

  /** Whether it takes clients, and is linked with all of these. */
  servesWith(nodes: readonly SupervisedNode[]): boolean {
    if (!this.#run?.isServing) return false;
    const { listener, broker } = this.#run.daemon.node;
    const isLinked = (other: SupervisedNode): boolean =>
      other === this || broker.groups.peers.isStaying(other.#run?.daemon.node.broker.groups.identity.member ?? "");
    return listener.isServing && broker.groups.peers.hasLease && nodes.every(isLinked);
  }

  async describe(): Promise<NodeUrls> {
    assert(this.#run, "a node is described once it serves");
    return urlsOf(this.#settings, this.#run.daemon);
  }

  async closeConnections(): Promise<void> {
    const node = this.#run?.daemon.node;
    node?.shovels.abort();
    await node?.listener.close();
  }

  async dropConnections(): Promise<void> {
    await this.#run?.daemon.node.listener.dropClients("dropConnections() was called");
  }

  async stop(): Promise<void> {
    await this.#run?.daemon.stop();
    // A process would end here, and take along what a clean stop leaves, such as timers.
    await this.kill();
  }

  async kill(): Promise<void> {
    const run = this.#run;
    this.#run = undefined;
    const halted = run?.platform.halt();
    run?.daemon.abort();
    await halted;
  }
}
