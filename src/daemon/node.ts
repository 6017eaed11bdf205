import { createRequire } from "node:module";
import type { AlarmLimits, NodeView } from "../admin/node-view.ts";
import { Backups } from "../backup/backups.ts";
import type { TokenVerifier } from "../broker/access/oauth/verifier.ts";
import { Broker } from "../broker/broker.ts";
import type { Actor } from "../broker/events/event.ts";
import { SUMMARY_PERIOD_MS } from "../broker/events/event-recorder.ts";
import { EVENT_TYPES } from "../broker/events/event-types.ts";
import { MessageOperations } from "../broker/messages/message-operations.ts";
import { ShovelRunner } from "../broker/shovels/runner.ts";
import { needsDefaultUser } from "../catalog/default-user.ts";
import { FEATURE_LEVEL, type Release } from "../catalog/features/levels.ts";
import { Alarms, type Resource } from "../flow/alarms.ts";
import { REVIEW_PERIOD_MS } from "../flow/budget.ts";
import { HoldTotals } from "../flow/holds.ts";
import { Pools } from "../flow/pools/pools.ts";
import { Reservations } from "../flow/pools/reservations.ts";
import { poolSizes } from "../flow/pools/sizes.ts";
import { ReadScheduler } from "../flow/scheduler.ts";
import { Groups } from "../groups/groups.ts";
import { StoredGroups } from "../groups/host/stored-groups.ts";
import { Compactor } from "../log/compactor.ts";
import { Log } from "../log/log.ts";
import { recover } from "../log/recovery/recovery.ts";
import { migrate } from "../migration/migrate.ts";
import type { Timer } from "../platform/clock.ts";
import type { Directory } from "../platform/disk.ts";
import type { Logger } from "../platform/logger.ts";
import type { Address } from "../platform/network/network.ts";
import type { TlsTerminator } from "../platform/network/tls-terminator.ts";
import type { Platform } from "../platform/platform.ts";
import { ActionBatch } from "../primitives/scheduling/action-batch.ts";
import { Pacer } from "../primitives/scheduling/pacer.ts";
import { AMQP_10 } from "../protocols/amqp10/protocol.ts";
import { AMQP_091 } from "../protocols/amqp091/protocol.ts";
import { listenAddresses } from "../settings/listeners.ts";
import { oauthSettingsOf } from "../settings/oauth.ts";
import type { Settings } from "../settings/schema.ts";
import type { TlsPrefix } from "../settings/tls.ts";
import type { ConnectionContext } from "../transport/context.ts";
import { Listener } from "../transport/listener.ts";
import { type BootDefinitions, importAtBoot } from "./boot-definitions.ts";
import { DiskMonitor } from "./disk-monitor.ts";
import { MemoryMonitor, memoryLimitBytes, totalMemoryBytes } from "./memory-monitor.ts";
import { type LogLevel, Reloader, type ReloadReport } from "./reloader.ts";

const { version }: { version: string } = createRequire(import.meta.url)("../../package.json");

const MONITOR_PERIOD_MS = 100;
const TRIM_PERIOD_MS = 2000;
/** For the log and for HTTP, so that clients cannot take the descriptors that storage needs. */
const RESERVED_FILES = 384;

export interface NodeOptions {
  readonly settings: Settings;
  readonly logger: Logger;
  readonly platform: Platform;
  readonly directory: Directory;
  readonly tls?: ReadonlyMap<TlsPrefix, TlsTerminator>;
  /** Lets a reload change the level of `logger`. */
  readonly setLogLevel?: (level: LogLevel) => void;
  /** What the node tells its cluster that it runs, if not this build. */
  readonly release?: Release;
  readonly failed: (error: Error) => void;
}

/** Each list begins with the listener called `default`. */
export interface AmqpAddresses {
  readonly amqp: readonly Address[];
  readonly amqps: readonly Address[];
}

export async function openNode(options: NodeOptions): Promise<Node> {
  const { settings, logger, platform, directory, failed } = options;
  const { clock, random, memory } = platform;
  const sizes = poolSizes(memoryLimitBytes(settings, memory));
  const cacheBytes = Math.min(settings["storage.cache_size"], sizes.cache);
  const segmentBytes = settings["storage.segment_size"];
  const logOptions = { directory, clock, random, segmentBytes, cacheBytes, readBytes: sizes.diskReads };
  const tokens = await openTokenVerifier(options);
  await migrate(logOptions, logger);
  const recovery = await recover(directory, logger);
  const log = new Log({ ...logOptions, failed }, recovery);
  return new Node(options, log, await StoredGroups.read(log, recovery.replay), tokens);
}

/** A node that takes no tokens does not load the code that checks them. */
async function openTokenVerifier({ settings, platform, logger }: NodeOptions): Promise<TokenVerifier | undefined> {
  const oauth = oauthSettingsOf(settings);
  return oauth && new (await import("../broker/access/oauth/verifier.ts")).TokenVerifier(oauth, platform.clock, logger);
}

/** A whole broker but for HTTP. It has recovered its data, and does nothing with it until `serve`. */
export class Node implements NodeView {
  readonly log: Log;
  readonly broker: Broker;
  readonly shovels: ShovelRunner;
  readonly messages: MessageOperations;
  readonly backups: Backups;
  readonly context: ConnectionContext;
  readonly listener: Listener;
  readonly httpPorts = new Map<string, Address>();
  readonly tls: ReadonlyMap<TlsPrefix, TlsTerminator>;
  readonly queueHolds: HoldTotals;
  readonly memory: MemoryMonitor;
  readonly disk: DiskMonitor;
  readonly maxOpenFiles: number;
  readonly countOpenFiles: () => number;
  readonly failed: (error: Error) => void;
  readonly #options: NodeOptions;
  readonly #tokens: TokenVerifier | undefined;
  readonly #compactor: Compactor;
  readonly #reloader: Reloader;
  readonly #timers: readonly Timer[];

  constructor(options: NodeOptions, log: Log, stored: StoredGroups, tokens?: TokenVerifier) {
    const { settings, logger, platform, release = { version, featureLevel: FEATURE_LEVEL } } = options;
    const { clock, random, network, memory: probe, maxOpenFiles } = platform;
    const alarms = new Alarms(settings.node_name);
    this.#options = options;
    this.failed = options.failed;
    this.tls = options.tls ?? new Map();
    this.log = log;
    this.maxOpenFiles = maxOpenFiles;
    this.countOpenFiles = platform.countOpenFiles;
    this.queueHolds = new HoldTotals(clock);
    const limitBytes = memoryLimitBytes(settings, probe);
    const pools = new Pools(poolSizes(limitBytes), settings["flow.budget"]);
    const groups = new Groups(
      {
        settings,
        release,
        logger,
        network,
        log,
        clock,
        random,
        failed: options.failed,
        alarms,
        pools,
        queueHolds: this.queueHolds,
      },
      stored,
    );
    this.broker = new Broker({ settings, groups, pools, chunks: log.chunks, logger, clock, random, tokens });
    this.#tokens = tokens;
    tokens?.keys.start();
    this.messages = new MessageOperations(this.broker);
    this.backups = new Backups({ log, groups, alarms, clock });
    this.context = {
      settings,
      version,
      clock,
      logger,
      broker: this.broker,
      alarms,
      scheduler: new ReadScheduler(clock, this.broker.budget),
      writes: new ActionBatch(clock),
      pacer: new Pacer(clock),
      pools,
      reservations: new Reservations(this.broker.budget, pools.arriving),
      connectionHolds: new HoldTotals(clock),
      channelHolds: new HoldTotals(clock),
      linkHolds: new HoldTotals(clock),
      channelClosed: new Set(),
    };
    const maxConnections = Math.min(settings.connection_max, Math.max(1, maxOpenFiles - RESERVED_FILES));
    this.listener = new Listener(this.context, maxConnections, [AMQP_091, AMQP_10]);
    const { events } = this.broker;
    this.shovels = new ShovelRunner({
      settings,
      clock,
      events,
      groups,
      accept: (socket) => this.listener.accept(socket),
    });
    this.#reloader = new Reloader({
      ...options,
      clock,
      tls: this.tls,
      admission: groups.admission,
      signingKeys: tokens?.keys,
    });
    this.#compactor = new Compactor(log, groups, { clock, failed: options.failed });
    const totalBytes = totalMemoryBytes(settings, probe);
    const dropCache = (): void => log.cache.clear();
    this.memory = new MemoryMonitor({ probe, clock, alarms, pools, limitBytes, totalBytes, dropCache });
    const relativeDiskBytes = Math.floor(totalBytes * settings["disk_free_limit.relative"]);
    const diskLimitBytes = Math.max(settings["disk_free_limit.absolute"], relativeDiskBytes);
    this.disk = new DiskMonitor(
      log,
      clock,
      this.#compactor,
      alarms,
      diskLimitBytes,
      () => groups.queues.checkpointBytes,
    );
    alarms.onChange((node, resource, isRaised) => this.#logAlarm(node, resource, isRaised));
    this.#timers = [
      clock.every(SUMMARY_PERIOD_MS, () => this.broker.events.endPeriod()),
      clock.every(MONITOR_PERIOD_MS, () => this.#checkResources()),
      clock.every(REVIEW_PERIOD_MS, () => this.broker.budget.review()),
      clock.every(REVIEW_PERIOD_MS, () => pools.review()),
      clock.every(TRIM_PERIOD_MS, () => log.chunks.trim()),
    ];
  }

  /**
   * Joins the cluster, for which a majority of its nodes must be up, and then opens the AMQP ports. The definitions are
   * passed here and not in the options, because the node keeps its options, and would keep their passwords in memory.
   */
  async serve(definitions?: BootDefinitions, keepsDefaultUser: boolean = false): Promise<AmqpAddresses> {
    const { settings, platform } = this.#options;
    await this.#checkResources();
    const withDefaultUser = keepsDefaultUser || needsDefaultUser(settings, definitions?.content.users);
    await this.broker.join({ withDefaultUser });
    this.broker.events.record("node.started", { details: { version } });
    if (definitions) await importAtBoot(this.broker, definitions);
    this.#compactor.start();
    this.#warnOfNonMembers();
    await this.listener.open(platform.network, [
      ...listenAddresses(settings, "tcp").map((address) => ({ address })),
      ...listenAddresses(settings, "ssl").map((address) => ({ address, tls: this.tls.get("ssl_options") })),
    ]);
    this.shovels.start();
    return { amqp: this.listener.addressesOf("amqp"), amqps: this.listener.addressesOf("amqp/ssl") };
  }

  /** Sends the clients away, hands over what it leads, and leaves all that it was given on disk. */
  async stop(): Promise<void> {
    const { groups } = this.broker;
    groups.prepareToLeave();
    await this.shovels.stop();
    await this.listener.close();
    await this.messages.stop();
    this.#tokens?.keys.stop();
    this.backups.stop();
    for (const timer of this.#timers) timer.cancel();
    await this.#compactor.stop();
    await groups.leave();
    this.broker.events.endPeriod();
    await this.log.close();
  }

  /**
   * Reads the certificates and signing keys again, takes the cluster's secrets and the log level from the new settings,
   * and logs what it did. No connection is closed. Without `readSettings`, or if that fails, the settings stay.
   */
  reload(readSettings?: () => Settings): ReloadReport {
    return this.#reloader.reload(readSettings);
  }

  setLimits({ "disk_free_limit.absolute": diskBytes, ...watermark }: AlarmLimits, by: Actor): Promise<void> {
    const { settings, platform } = this.#options;
    if (diskBytes !== undefined) this.disk.setLimit(diskBytes);
    if (Object.keys(watermark).length > 0) {
      const changed = { ...settings, "vm_memory_high_watermark.absolute": undefined, ...watermark };
      this.memory.setLimit(memoryLimitBytes(changed, platform.memory));
    }
    const details = { mem_limit: this.memory.limitBytes, disk_free_limit: this.disk.limitBytes };
    this.broker.events.record("node.limits_set", { by, details });
    return this.#checkResources();
  }

  /**
   * Nodes that have each run alone stay separate clusters when they are given one `--peers` list. Only this warning
   * shows it.
   */
  #warnOfNonMembers(): void {
    const { settings, logger } = this.#options;
    const members = [...this.broker.catalog.nodes.values()].map(({ name }) => name);
    const peers = settings.peers?.map(({ name }) => name).filter((name) => !members.includes(name)) ?? [];
    if (peers.length > 0) logger.warn({ peers }, "these peers are listed, but are no members of this node's cluster");
  }

  #checkResources(): Promise<void> {
    this.memory.check();
    return this.disk.check().catch(this.#options.failed);
  }

  #logAlarm(node: string, resource: Resource, isRaised: boolean): void {
    const { settings, logger } = this.#options;
    const type = isRaised ? "alarm.raised" : "alarm.cleared";
    if (node === settings.node_name) {
      const { bytes, limitBytes } = this[resource];
      this.broker.events.record(type, { subject: resource, details: { bytes, limit_bytes: limitBytes } });
    } else {
      // The event is the other node's to record. This node's log must still say why its publishers are blocked.
      logger[isRaised ? "warn" : "info"]({ resource, peer: node }, EVENT_TYPES[type].message);
    }
  }
}
