function demand(condition, property, detail) {
  if (!condition) throw new Error(`${property} is broken: ${detail()}`);
}

/** Sees every Ready of every member, and throws at the first that breaks one of Raft's promises. */
export class Referee {
  /** Each with the term in which it was first seen committed. */
  committed = [];
  leaderByTerm = new Map();
  #entriesByIndex = [];
  #hosts;

  constructor(hosts) {
    this.#hosts = hosts;
  }

  get commands() {
    return this.committed.filter(({ entry }) => entry.kind === "command").map(({ entry }) => entry.command);
  }

  watch(host, ready) {
    const { raft } = host;
    const hasWork = Object.values(ready).some((part) => (Array.isArray(part) ? part.length > 0 : part !== undefined));
    demand(hasWork && !raft.hasReady, "hasReady", () => `${host.id} was wrong about having work`);
    if (raft.role === "leader") this.#watchLeader(raft);
    for (const entry of ready.entries) this.#watchEntry(raft, entry);
    for (const [offset, entry] of ready.committed.entries()) {
      demand(entry.index === host.appliedIndex + 1 + offset, "apply order", () => `${host.id} at ${entry.index}`);
      this.#watchCommit(raft, entry);
    }
  }

  #watchLeader({ id, term, firstIndex }) {
    const known = this.leaderByTerm.get(term);
    demand((known ?? id) === id, "election safety", () => `${known} and ${id} both lead term ${term}`);
    if (known !== undefined) return;
    this.leaderByTerm.set(term, id);
    const { raft } = this.#hosts.get(id);
    for (const { entry, inTerm } of this.committed.slice(firstIndex - 1)) {
      const isKept = inTerm >= term || raft.entryAt(entry.index) === entry;
      demand(isKept, "leader completeness", () => `${id} leads term ${term} without entry ${entry.index}`);
    }
  }

  /** If a position always holds the same entry after the same predecessor, logs match by induction. */
  #watchEntry(raft, entry) {
    const previous = raft.entryAt(entry.index - 1) ?? raft.snapshotPointAt(entry.index - 1);
    this.#entriesByIndex[entry.index] ??= new Map();
    const byTerm = this.#entriesByIndex[entry.index];
    const first = byTerm.get(entry.term) ?? { entry, previousTerm: previous.term };
    byTerm.set(entry.term, first);
    const matches = first.entry === entry && first.previousTerm === previous.term;
    demand(matches, "log matching", () => `${raft.id} differs at index ${entry.index} of term ${entry.term}`);
  }

  #watchCommit(raft, entry) {
    const first = this.committed[entry.index - 1];
    if (first !== undefined) {
      demand(first.entry === entry, "state machine safety", () => `${raft.id} applies another entry ${entry.index}`);
      return;
    }
    this.committed.push({ entry, inTerm: raft.term });
    const { voters } = raft.membership;
    const holders = voters.filter((id) => this.#hosts.get(id).hasStored(entry));
    demand(2 * holders.length > voters.length, "durability", () => `entry ${entry.index} is only on [${holders}]`);
  }
}
