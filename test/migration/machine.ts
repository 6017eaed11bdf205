import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { decodeCheckpoint } from "../../src/groups/host/group-records.ts";
import { StoredGroups } from "../../src/groups/host/stored-groups.ts";
import { IDENTITY_GROUP } from "../../src/groups/membership/identity.ts";
import { isAbsent } from "../../src/log/body.ts";
import { Log } from "../../src/log/log.ts";
import { recover } from "../../src/log/recovery/recovery.ts";
import { migrate } from "../../src/migration/migrate.ts";
import { nodeClock } from "../../src/platform/clock.ts";
import { decodeQueueCommand } from "../../src/queue/state/commands.ts";
import { PageCache } from "../../src/queue/state/page-cache.ts";
import { readBatches } from "../../src/queue/state/read-batches.ts";
import { QueueState } from "../../src/queue/state/state.ts";
import { seededRandom } from "../raft/seeded-random.ts";
import { MemoryDisk } from "../support/memory-disk.ts";

export const DATA = "/data";
export const FIXTURE = join(import.meta.dirname, "../fixtures/format-1/data");

export function fixtureFiles() {
  return new Map(readdirSync(FIXTURE).map((name) => [name, readFileSync(join(FIXTURE, name))]));
}

/** A data directory on the in-memory disk. */
export class Machine {
  logged = [];
  #segmentBytes;
  #random;
  #beforeOperation = () => {};

  static async with(files, { seed = 1, segmentBytes = 65_536 } = {}) {
    const machine = new Machine(seed, segmentBytes);
    const directory = await machine.disk.lock(DATA);
    for (const [name, bytes] of files) {
      const file = await directory.create(name);
      await file.write(bytes, 0);
      await file.sync();
    }
    await directory.sync();
    await directory.close();
    machine.disk.counts = {};
    return machine;
  }

  constructor(seed, segmentBytes) {
    this.#segmentBytes = segmentBytes;
    this.#random = seededRandom(seed);
    const schedule = (complete) =>
      setImmediate(() => {
        this.#beforeOperation();
        complete();
      });
    this.disk = new MemoryDisk({ random: this.#random, schedule });
  }

  get files() {
    return new Map(this.disk.files(DATA).map((path) => [basename(path), this.disk.contents(path)]));
  }

  async migrate() {
    const directory = await this.disk.lock(DATA);
    await migrate(this.#options(directory), this.#logger).finally(() => directory.close());
  }

  /** Migrates, and has the disk `kill` or `crash` before its operation of that number. Returns whether it came to that. */
  migrateUntil(operation, how) {
    return new Promise((resolve, reject) => {
      let left = operation;
      this.#beforeOperation = () => {
        if (left-- > 0) return;
        this.disk[how]();
        resolve(true);
      };
      this.migrate().then(() => resolve(false), reject);
    }).finally(() => {
      this.#beforeOperation = () => {};
    });
  }

  /** Starts as a node does, and returns all that it finds, by group. */
  async start() {
    await this.migrate();
    const directory = await this.disk.lock(DATA);
    const recovery = await recover(directory, this.#logger);
    const failed = (error) => {
      throw error;
    };
    const log = new Log({ ...this.#options(directory), failed }, recovery);
    const stored = await StoredGroups.read(log, recovery.replay);
    const pages = new PageCache({ ...this.#options(directory), log, failed });
    const found = {};
    for (const id of log.checkpoints.groups.keys()) {
      found[id] = id === IDENTITY_GROUP ? stored.checkpointOf(id).toString() : await readGroup(pages, id, stored);
    }
    await log.close();
    await directory.close();
    return found;
  }

  get #logger() {
    const log = (_, message) => this.logged.push(message);
    return { debug: log, info: log, warn: log, error: log };
  }

  #options(directory) {
    const sizes = { segmentBytes: this.#segmentBytes, cacheBytes: 2 ** 21, readBytes: 2 ** 21 };
    return { directory, clock: nodeClock, random: this.#random, ...sizes };
  }
}

async function readGroup(pages, id, stored) {
  const { log } = pages;
  const { state: encoded, ...raft } = decodeCheckpoint(stored.checkpointOf(id), (place) => log.open(place));
  const entries = [];
  for (const { command, sizeBytes, ...entry } of raft.entries) {
    const body = command?.body && (isAbsent(command.body) ? "absent" : String(await log.read([command.body])));
    const head = command && (id === 0 ? command.head.toString("hex") : decodeQueueCommand(command.head));
    entries.push(JSON.parse(JSON.stringify({ ...entry, command: head, body })));
  }
  if (id === 0) return { ...raft, entries, state: encoded.toString("hex") };
  const state = new QueueState(pages, id);
  state.recover(encoded);
  const batches = [];
  for await (const chunk of readBatches(state, [], state.nextIds)) {
    for (const { batch, bytes } of chunk) {
      const { firstId, count, sizes, ttlsMs, enqueuedAtMs } = batch;
      batches.push({ firstId, count, sizes, ttlsMs, enqueuedAtMs, body: bytes.toString("latin1") });
    }
  }
  const queue = {
    batches,
    ids: state.ids.toJSON(),
    bodyBytes: state.bodyBytes,
    returns: runsOf(state.returns),
    awaitingDeadLetter: runsOf(state.awaitingDeadLetter),
    levels: [...state.levels.values()].map(({ nextId, horizon }) => ({ nextId, horizon })),
    isSealed: state.isSealed,
    lastSequences: [
      state.senders.lastSequence({ member: "earlier", boot: 2 }),
      state.senders.lastSequence({ member: "sender", boot: 1 }),
    ],
  };
  state.clear();
  return { ...raft, entries, ...queue };
}

function runsOf(map) {
  const runs = [];
  map.forEachRun(0, Number.POSITIVE_INFINITY, (...run) => runs.push(run));
  return runs;
}
