import { createRequire } from "node:module";
import type { NodeView } from "../admin/node-view.ts";
import { Broker } from "../broker/broker.ts";
import { ChunkPool } from "../connection/chunk-pool.ts";
import type { ConnectionContext } from "../connection/context.ts";
import { Listener } from "../connection/listener.ts";
import { Alarms } from "../flow/alarms.ts";
import { Budget } from "../flow/budget.ts";
import { HoldTotals } from "../flow/holds.ts";
import { ReadScheduler } from "../flow/scheduler.ts";
import { Groups } from "../groups/groups.ts";
import { Compactor } from "../log/compactor.ts";
import { Log } from "../log/log.ts";
import { recover } from "../log/recovery.ts";
import type { Directory } from "../platform/disk.ts";
import type { Logger } from "../platform/logger.ts";
import type { Platform } from "../platform/platform.ts";
import type { Settings } from "../settings/schema.ts";
import { DiskMonitor } from "./disk-monitor.ts";
import { MemoryMonitor, memoryLimitBytes } from "./memory-monitor.ts";

const { version }: { version: string } = createRequire(import.meta.url)("../../package.json");

const MONITOR_PERIOD_MS = 100;
const MIN_CACHE_BYTES = 2 * 1024 * 1024;
/** For the log and for HTTP, so that clients cannot take the descriptors that storage needs. */
const RESERVED_FILES = 384;

export interface NodeOptions {
  readonly settings: Settings;
  readonly logger: Logger;
  readonly platform: Platform;
  readonly directory: Directory;
  readonly failed: (error: Error) => void;
}

/** A broker that has recovered its data and listens nowhere yet. */
export interface Node extends NodeView {
  /** Sends the clients away, and leaves all that it was given on disk. */
  stop(): Promise<void>;
}

export async function openNode(options: NodeOptions): Promise<Node> {
  const { settings, logger, platform, directory, failed } = options;
  const { clock, random, memory: probe, maxOpenFiles } = platform;
  const limitBytes = memoryLimitBytes(settings, probe);
  // A cache that alone reached the watermark would be dropped over and over.
  const cacheBytes = Math.max(MIN_CACHE_BYTES, Math.min(settings["storage.cache_size"], limitBytes / 4));
  const segmentBytes = settings["storage.segment_size"];

  const recovery = await recover(directory, logger);
  const log = new Log({ directory, clock, random, segmentBytes, cacheBytes, failed }, recovery);
  const queueHolds = new HoldTotals(clock);
  const logCredit = { initial: settings["credit_flow.log.initial"], moreAfter: settings["credit_flow.log.more_after"] };
  const groups = await Groups.open({ log, logCredit, queueHolds }, recovery.replay);
  const broker = await openBroker(options, groups);
  return assemble(options, { log, broker, queueHolds, limitBytes, maxOpenFiles });
}

async function openBroker({ settings, logger, platform }: NodeOptions, groups: Groups): Promise<Broker> {
  const broker = new Broker({
    groups,
    logger,
    random: platform.random,
    laneTerms: {
      credit: { initial: settings["credit_flow.initial"], moreAfter: settings["credit_flow.more_after"] },
      softLimit: settings["quorum_queue.commands_soft_limit"],
    },
    defaultQueueType: settings.default_queue_type,
    isGuestLoopbackOnly: settings["loopback_users.guest"],
  });
  await broker.furnish(settings.default_vhost, { name: settings.default_user, password: settings.default_pass });
  return broker;
}

type Parts = Pick<NodeView, "log" | "broker" | "queueHolds" | "maxOpenFiles"> & { readonly limitBytes: number };

/** Apart from `openNode`, so that nothing here keeps what recovery read alive. */
async function assemble({ settings, logger, platform, failed }: NodeOptions, parts: Parts): Promise<Node> {
  const { clock, memory: probe } = platform;
  const { log, broker, limitBytes, maxOpenFiles } = parts;
  const { groups } = broker;
  const alarms = new Alarms(settings.node_name);
  const compactor = new Compactor(log, (group) => groups.tenantOf(group));
  const memory = new MemoryMonitor({ probe, clock, alarms, limitBytes, dropCache: () => log.cache.clear() });
  const disk = new DiskMonitor(log, compactor, alarms, settings["disk_free_limit.absolute"]);
  alarms.onChange((resource, isRaised) => {
    const { bytes, limitBytes } = { memory, disk }[resource];
    if (isRaised) logger.warn({ resource, bytes, limitBytes }, "alarm raised: publishers are blocked until it clears");
    else logger.info({ resource, bytes, limitBytes }, "alarm cleared");
  });
  const checkResources = (): Promise<void> => {
    memory.check();
    return disk.check().catch(failed);
  };
  await checkResources();
  const monitoring = clock.every(MONITOR_PERIOD_MS, checkResources);

  const context: ConnectionContext = {
    settings,
    version,
    clock,
    logger,
    broker,
    alarms,
    scheduler: new ReadScheduler(clock),
    budget: new Budget(settings["flow.budget"]),
    connectionHolds: new HoldTotals(clock),
    channelHolds: new HoldTotals(clock),
    chunks: new ChunkPool(),
  };
  const listener = new Listener(context, Math.min(settings.connection_max, Math.max(1, maxOpenFiles - RESERVED_FILES)));
  const stop = async (): Promise<void> => {
    groups.prepareToLeave();
    await listener.close();
    monitoring.cancel();
    await compactor.stop();
    groups.close();
    await log.close();
  };
  return { ...parts, context, listener, memory, disk, stop };
}
