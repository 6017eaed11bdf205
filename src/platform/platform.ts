import { readdirSync } from "node:fs";
import { type Clock, nodeClock } from "./clock.ts";
import { type Disk, nodeDisk } from "./disk.ts";
import { type MemoryProbe, nodeMemoryProbe } from "./memory.ts";
import type { Network } from "./network/network.ts";
import { nodeNetwork } from "./network/node-network.ts";
import { nodeRandom, type Random } from "./random.ts";

/** All that a node asks of the world. Tests replace any part of it. */
export interface Platform {
  readonly clock: Clock;
  readonly random: Random;
  readonly disk: Disk;
  readonly network: Network;
  readonly memory: MemoryProbe;
  readonly maxOpenFiles: number;
  readonly countOpenFiles: () => number;
}

export function nodePlatform(memory: MemoryProbe = nodeMemoryProbe()): Platform {
  return {
    clock: nodeClock,
    random: nodeRandom,
    disk: nodeDisk,
    network: nodeNetwork,
    memory,
    maxOpenFiles: maxOpenFiles(),
    // Windows neither lists a process's descriptors nor has a limit that Weir could reach.
    countOpenFiles: () => (process.platform === "win32" ? 0 : readdirSync("/dev/fd").length),
  };
}

function maxOpenFiles(): number {
  const report = process.report.getReport() as { userLimits?: { open_files: { soft: number | "unlimited" } } };
  return Number(report.userLimits?.open_files.soft) || Number.POSITIVE_INFINITY;
}
