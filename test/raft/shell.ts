import { Raft } from "../../src/raft/raft.ts";

/** The least that a shell must do, on a disk that keeps only what was synced. The state is the list of commands. */
export class Shell {
  raft;
  commands;
  appliedIndex;
  disk;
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
    this.raft = new RaftClass({ id: this.id, hardState, snapshot, entries, ...options });
    this.commands = [...commands];
    this.appliedIndex = snapshot.index;
  }

  crash() {
    this.raft = undefined;
    this.#unsynced = [];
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
    for (const write of this.#unsynced.splice(0, writes)) write();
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
    const { snapshot, entries } = this.disk;
    return index <= snapshot.index || entries[index - snapshot.index - 1]?.term === term;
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
