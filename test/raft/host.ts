import { Raft } from "../../src/raft/raft.ts";

const copyOf = (disk) => ({ ...disk, entries: [...disk.entries] });
const isSame = (a, b) =>
  a.hardState === b.hardState && a.snapshot === b.snapshot && a.entries.at(-1) === b.entries.at(-1);

/** The least that a host must do, on a disk that keeps only what was synced. The state is the list of commands. */
export class Host {
  raft;
  commands;
  appliedIndex;
  disk;
  /** Until it has recovered. */
  hasLostWrites = false;
  #diskBeforeFlush;
  #lostDisks = [];
  #mayHaveLostWrites = false;
  #unsynced = [];
  #world;

  /** `world` has the `options` and the `RaftClass` to run, a `referee`, and `send` for messages and snapshots. */
  constructor(id, world, membership = { voters: [], learners: [] }) {
    this.id = id;
    this.#world = world;
    this.disk = {
      hardState: { term: 0, votedFor: undefined },
      snapshot: { index: 0, term: 0, membership },
      entries: [],
      commands: [],
    };
    this.start();
  }

  get isUp() {
    return this.raft !== undefined;
  }

  get unsyncedWrites() {
    return this.#unsynced.length;
  }

  start() {
    const { RaftClass = Raft, options } = this.#world;
    const { hardState, snapshot, entries, commands } = this.disk;
    const mayHaveLostWrites = this.#mayHaveLostWrites;
    this.raft = new RaftClass({ id: this.id, hardState, snapshot, entries, mayHaveLostWrites, ...options });
    this.commands = [...commands];
    this.appliedIndex = snapshot.index;
  }

  crash() {
    this.raft = undefined;
    this.#unsynced = [];
  }

  /** A crash, after which the last flush looks damaged although nothing that was synced is lost. */
  suspectDisk() {
    this.crash();
    this.#mayHaveLostWrites = true;
  }

  /** A crash that costs the last flush, although it was synced. */
  damageDisk() {
    this.suspectDisk();
    this.hasLostWrites = true;
    this.#lostDisks.push(this.disk);
    this.disk = copyOf(this.#diskBeforeFlush ?? this.disk);
  }

  /** Whether its last flush may hold what it committed as the only voter, which nobody could give back. */
  get mayHaveOnlyCopy() {
    return [this.disk, this.#diskBeforeFlush ?? this.disk].some(({ snapshot, entries }) =>
      [snapshot, ...entries].some(({ membership }) => membership?.voters.join() === this.id),
    );
  }

  receive(message) {
    if (message.kind !== "snapshot") {
      this.raft.step(message);
    } else if (this.raft.restore(message.from, message.term, message.point)) {
      this.commands = [...message.commands];
      this.appliedIndex = message.point.index;
      this.#unsynced.push(() => {
        Object.assign(this.disk, { snapshot: message.point, commands: message.commands, entries: [] });
      });
    }
  }

  takeReady() {
    const { raft } = this;
    if (raft?.isRecovering === false) this.#mayHaveLostWrites = this.hasLostWrites = false;
    if (!raft?.hasReady) return;
    const ready = raft.takeReady();
    this.#world.referee.watch(this, ready);
    this.#unsynced.push(() => this.#store(ready));
    for (const message of ready.messages) this.#world.send(message);
    for (const entry of ready.committed) {
      if (entry.kind === "command") this.commands.push(entry.command);
      this.appliedIndex = entry.index;
    }
    for (const to of ready.snapshotsWanted) {
      const point = raft.snapshotPointAt(this.appliedIndex);
      this.#world.send({ kind: "snapshot", from: this.id, to, term: raft.term, point, commands: [...this.commands] });
    }
  }

  sync(writes = this.#unsynced.length) {
    if (writes === 0) return;
    const before = copyOf(this.disk);
    for (const write of this.#unsynced.splice(0, writes)) write();
    if (!isSame(before, this.disk)) this.#diskBeforeFlush = before;
  }

  compact() {
    const snapshot = this.raft.snapshotPointAt(this.appliedIndex);
    const commands = [...this.commands];
    this.raft.compact(snapshot.index);
    this.#unsynced.push(() => {
      const entries = this.disk.entries.filter((entry) => entry.index > snapshot.index);
      Object.assign(this.disk, { snapshot, commands, entries });
    });
  }

  hasStored({ index, term }) {
    return [this.disk, ...this.#lostDisks].some(
      ({ snapshot, entries }) => index <= snapshot.index || entries[index - snapshot.index - 1]?.term === term,
    );
  }

  #store(ready) {
    const { disk } = this;
    disk.hardState = ready.hardState ?? disk.hardState;
    for (const entry of ready.entries) {
      disk.entries.length = entry.index - disk.snapshot.index - 1;
      disk.entries.push(entry);
    }
    for (const message of ready.messagesAfterStore) this.#world.send(message);
    this.raft.stored(ready);
  }
}
