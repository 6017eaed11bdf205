import { expect, test } from "vitest";
import { Raft } from "../../src/raft/raft.ts";
import { cases } from "../support/effort.ts";
import { Simulation } from "./simulation.ts";

const FIRST_SEED = Number(process.env.RAFT_FIRST_SEED ?? 1);
const SEEDS = Number(process.env.RAFT_SEEDS ?? cases(300));

function simulate(seed, RaftClass) {
  try {
    return new Simulation(seed, RaftClass).run();
  } catch (cause) {
    throw new Error(`${cause.message} (replay with RAFT_FIRST_SEED=${seed} RAFT_SEEDS=1)`, { cause });
  }
}

test("a group is safe in any storm, and afterwards commits, agrees and falls asleep", () => {
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) simulate(seed);
});

test("the storms reach elections, membership changes, snapshots, recoveries and sleep", () => {
  const runs = Array.from({ length: 30 }, (_, seed) => simulate(seed));
  const total = (count) => runs.reduce((sum, run) => sum + count(run), 0);
  const changes = ({ referee }) => referee.committed.filter(({ entry }) => entry.kind === "membership").length;

  expect(total(({ referee }) => referee.leaderByTerm.size)).toBeGreaterThan(100);
  expect(total(changes)).toBeGreaterThan(30);
  expect(total((run) => run.snapshotsSent)).toBeGreaterThan(30);
  expect(total((run) => run.recoveriesSent)).toBeGreaterThan(20);
  expect(total((run) => run.sleepsSent)).toBeGreaterThan(100);
});

test("a seed always gives the same run", () => {
  expect(simulate(7).referee.committed).toEqual(simulate(7).referee.committed);
});

test("the simulation catches a member that forgets its log when it restarts", () => {
  class Forgetful extends Raft {
    constructor(options) {
      super({ ...options, entries: options.entries.slice(0, -1) });
    }
  }

  expect(() => {
    for (let seed = 1; seed <= 50; seed++) simulate(seed, Forgetful);
  }).toThrow(/broken.*RAFT_FIRST_SEED=\d+/);
});

test("the simulation catches a member that votes and counts as if it had lost nothing", () => {
  class Unaware extends Raft {
    constructor(options) {
      super({ ...options, mayHaveLostWrites: false });
    }
  }

  expect(() => {
    for (let seed = 1; seed <= 300; seed++) simulate(seed, Unaware);
  }).toThrow(/(leader completeness|election safety|state machine safety|log matching) is broken/);
});
