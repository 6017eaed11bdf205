import { openNode } from "../../src/daemon/node.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { MemoryDisk } from "../support/memory-disk.ts";
import { idsIn } from "./ledger.ts";
import { flipLastFlush, shortenTear } from "./log-tail.ts";
import { watchPools } from "./pools.ts";
import { Process } from "./scheduler.ts";

export const AMQP_PORT = 5672;
const PEER_PORT = 25_672;
const MEMORY_BYTES = 2 ** 32;
const DEFAULTS = loadSettings();

/** One run of a node. */
class Run extends Process {
  node;
  isServing = false;
  isStopping = false;
  isCompacting = false;
  /** Until it drops its cache. */
  isShortOfMemory = false;
  #scheduler;
  #lapsedAtMs = 0;

  constructor(scheduler, machine) {
    super(scheduler, machine.name);
    this.#scheduler = scheduler;
    this.machine = machine;
    // A lease begins only in an event, so looking before each one misses no gap.
    this.beforeEvent = () => this.hasLease || this.lapse();
  }

  get peers() {
    return this.node?.broker.groups.peers;
  }

  get hasLease() {
    return this.isServing && !this.isDead && !this.isStopping && this.peers.hasLease;
  }

  lapse() {
    this.#lapsedAtMs = this.#scheduler.nowMs;
  }

  keptLeaseSince(sinceMs) {
    return this.hasLease && this.#lapsedAtMs < sinceMs;
  }
}

/** A host with a disk, on which a real node runs, dies and starts again. */
export class Machine {
  /** The latest, which may be dead. */
  run;
  /** It is to stay down. */
  isRetired = false;
  extraDiskDelayMs = 0;
  isOutOfMemory = false;
  /** From a flipped bit until the node has recovered from it. */
  isDamaged = false;
  #world;
  #settings;
  #disk;

  constructor(world, name, peerNames) {
    this.#world = world;
    this.name = name;
    this.#settings = {
      ...DEFAULTS,
      ...world.settings,
      node_name: name,
      host: name,
      peers: peerNames.map((peer) => ({ name: peer, host: peer, port: PEER_PORT })),
    };
    this.wipe();
  }

  get isUp() {
    return this.run?.isDead === false;
  }

  get member() {
    return this.run?.node?.broker.groups.identity.member;
  }

  wipe() {
    const { scheduler, random, diskDelayMs } = this.#world;
    const schedule = (complete, { kind }) => {
      const slowestMs = kind.startsWith("sync") ? diskDelayMs + this.extraDiskDelayMs : diskDelayMs / 8;
      scheduler.after((slowestMs * random.below(1000)) / 1000, complete, this.run);
    };
    this.#disk = new MemoryDisk({ random, schedule });
  }

  start() {
    if (this.isUp || this.isRetired) return;
    this.#world.note(`${this.name} starts`);
    const run = new Run(this.#world.scheduler, this);
    this.run = run;
    run.soon(() => this.#boot(run));
  }

  kill() {
    if (!this.#die("kills")) return;
    this.#disk.kill();
    const { network, random } = this.#world;
    for (const socket of network.socketsOf(this.name)) socket[random.pick(["destroy", "reset"])]();
  }

  /** The other ends of its sockets learn of it only later. */
  cutPower() {
    this.#die("powerCuts");
    this.#disk.crash();
    // A node that suspects its disk counts for no majority, so with another gone for good none would be left.
    if (this.#world.losesDisk) shortenTear(this.#disk, `/${this.name}`);
    const { network, random, scheduler } = this.#world;
    for (const socket of network.socketsOf(this.name)) {
      socket.vanish();
      scheduler.after(random.below(random.pick([100, 2500])), () => socket.reset());
    }
  }

  /** A power cut, after which the last flush that reached the disk has a flipped bit. */
  damageDisk() {
    this.cutPower();
    this.isDamaged = flipLastFlush(this.#disk, `/${this.name}`, this.#world.random);
    if (this.isDamaged) this.#world.count("flippedBits", this.name);
  }

  /** Resolves when the process has ended by itself. */
  async stop() {
    const { run } = this;
    if (!this.isUp || !run.node || run.isStopping) return;
    this.#world.note(`${this.name} stops`);
    run.isStopping = true;
    await new Promise((resolve) => run.soon(resolve));
    await run.node.stop();
    await this.#world.scheduler.sleep(0);
    if (run.isDead) return;
    this.#die("gracefulStops");
    this.#disk.kill();
    for (const socket of this.#world.network.socketsOf(this.name)) socket.destroy();
  }

  #die(how) {
    if (!this.isUp) return false;
    this.#world.count(how, this.name);
    this.#world.referee.died(this.run);
    this.run.isDead = true;
    return true;
  }

  async #boot(run) {
    const { random, network, fail } = this.#world;
    const memory = {
      totalBytes: MEMORY_BYTES,
      usedBytes: () => (run.isShortOfMemory || this.isOutOfMemory ? MEMORY_BYTES : 0),
      heapShare: () => 0,
      collectGarbage: () => {
        if (run.node.log.cache.sizeBytes === 0) run.isShortOfMemory = false;
      },
    };
    const platform = { clock: run, random, disk: this.#disk, network: network.of(run), memory, maxOpenFiles: 4096 };
    const directory = this.#watched(await this.#disk.lock(`/${this.name}`));
    run.node = await openNode({ settings: this.#settings, logger: this.#logger(), platform, directory, failed: fail });
    watchPools(this.#world, run.node);
    await run.node.serve();
    run.isServing = true;
    this.#world.note(`${this.name} serves as ${this.member}`);
  }

  /** Tells the ledger which messages a sync has covered. */
  #watched(directory) {
    const create = async (name) => {
      const file = await directory.create(name);
      const unsynced = [];
      return {
        ...file,
        write: (bytes, position) => file.write(bytes, position).then(() => void unsynced.push(...idsIn(bytes))),
        sync: () => {
          const covered = unsynced.splice(0);
          return file.sync().then(() => this.#world.ledger.synced(this.name, covered));
        },
      };
    };
    // Recovery syncs what a killed process wrote and never synced.
    const open = async (name) => {
      const file = await directory.open(name);
      const found = () => idsIn(this.#disk.contents(`${directory.path}/${name}`));
      return { ...file, sync: () => file.sync().then(() => this.#world.ledger.synced(this.name, found())) };
    };
    return { ...directory, create, open };
  }

  #logger() {
    const world = this.#world;
    const log = (fields, message) => {
      if (world.isTracing) world.note(`${this.name}: ${message} ${JSON.stringify(fields)}`);
      if (message === "cut a torn write off the log") world.count("tornTails");
      if (message.startsWith("cut a damaged flush")) world.count("damagedTails");
      if (message.startsWith("recovered from the damaged flush")) {
        world.count("recoveries");
        this.isDamaged = false;
      }
      if (fields.err) world.fail(fields.err);
    };
    return { debug: log, info: log, warn: log, error: log };
  }
}
