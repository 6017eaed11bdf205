import { describe, expect, test } from "vitest";
import { ELECTION_TICKS, Group } from "./group.ts";

describe("electing", () => {
  test("founders left alone wait out an election timeout and agree on one leader", () => {
    const group = new Group("abc");

    const ticks = group.tickUntil(() => group.leaders.length > 0);

    expect(ticks).toBeGreaterThanOrEqual(ELECTION_TICKS);
    for (const id of "abc") expect([group.raft(id).leader]).toEqual(group.leaders);
  });

  test("a sole voter leads without a tick, but only once its vote is stored", () => {
    const group = new Group("a");
    group.stalledDisks.add("a");
    group.campaign("a");
    expect(group.raft("a").role).toBe("candidate");

    group.stalledDisks.clear();
    group.settle();

    expect(group.raft("a")).toMatchObject({ role: "leader", term: 1, commitIndex: 1 });
  });

  test("a candidate asks nobody, and does not start over, while its own vote waits for the disk", () => {
    const group = new Group("abc");
    group.stalledDisks.add("a");

    group.campaign("a");
    group.tick(ELECTION_TICKS - 1);

    expect(group.sentOf("vote")).toEqual([]);
    expect(group.raft("a")).toMatchObject({ role: "candidate", term: 1 });
  });

  test("a vote is stored before it is sent, and binds the voter after a restart", () => {
    const group = new Group("abc");
    const askB = (from) => {
      group.send({ kind: "vote", from, to: "b", term: 1, lastIndex: 0, lastTerm: 0 });
      group.settle();
    };
    group.stalledDisks.add("b");
    askB("a");
    expect(group.sentOf("voteReply")).toEqual([]);

    group.stalledDisks.clear();
    group.settle();
    group.restart("b");
    askB("c");

    expect(group.sentOf("voteReply")).toMatchObject([
      { to: "a", granted: true },
      { to: "c", granted: false },
    ]);
  });

  test("a member that lacks a committed entry cannot win", () => {
    const group = Group.led("abc");
    group.isolate("c");
    group.propose("a", "x");
    group.crash("a");
    group.heal();

    group.failOverTo("c");
    expect(group.raft("c")).toMatchObject({ role: "preCandidate", term: 1 });

    group.tickUntil(() => group.leaders.length > 0);
    expect(group.leaders).toEqual(["b"]);
  });
});

describe("keeping a leader", () => {
  test("a member that was cut off comes back without disturbing anyone", () => {
    const group = Group.led("abc");
    group.isolate("c");
    group.tick(5 * ELECTION_TICKS);
    expect(group.raft("c")).toMatchObject({ role: "preCandidate", term: 1 });

    group.heal();
    group.tick(2);

    expect(group.raft("c")).toMatchObject({ role: "follower", leader: "a", term: 1 });
  });

  test("a follower that hears its leader refuses a pre-vote", () => {
    const group = Group.led("abc");
    group.lose(({ from, to }) => from === "a" && to === "c");

    group.campaign("c");

    expect(group.sentOf("preVoteReply", "c").map(({ granted }) => granted)).toEqual([false, false]);
    expect(group.raft("a")).toMatchObject({ role: "leader", term: 1 });
  });

  test("a leader that can send but not hear steps down, so that the others can elect", () => {
    const group = Group.led("abc");
    group.lose(({ to }) => to === "a");

    expect(group.tickUntil(() => group.raft("a").role !== "leader")).toBe(ELECTION_TICKS);
    group.tickUntil(() => group.leaders.length > 0);
    expect(group.leaders).not.toContain("a");
  });

  test("a leader steps down at once when a majority is unreachable", () => {
    const leader = Group.led("abc").raft("a");

    leader.setReachable("b", false);
    expect(leader.role).toBe("leader");
    leader.setReachable("c", false);
    expect(leader.role).toBe("follower");
  });

  test("followers whose disks stall do not cost the leader its quorum", () => {
    const group = Group.led("abc");
    group.stalledDisks.add("b").add("c");

    group.propose("a", "x");
    group.tick(3 * ELECTION_TICKS);

    expect(group.raft("a")).toMatchObject({ role: "leader", term: 1 });
  });

  test("a deposed leader learns of it from the first follower that it reaches", () => {
    const group = Group.led("abc");
    group.isolate("a");
    group.failOverTo("b");
    group.heal();
    group.isolate("b");

    group.propose("a", "x");

    expect(group.raft("a")).toMatchObject({ role: "follower", term: 2 });
  });
});

describe("failing over", () => {
  function loseLeader(seed) {
    const group = Group.led("abc", { seed, electionTicks: 100 });
    group.crash("a");
    for (const id of "bc") group.raft(id).forgetLeader();
    return group;
  }

  test("followers that forget their leader elect another within three ticks, even if they start together", () => {
    for (let seed = 0; seed < 30; seed++) {
      const group = loseLeader(seed);
      expect(group.tickUntil(() => group.leaders.length > 0)).toBeLessThanOrEqual(3);
    }
  });

  test("a round that elects nobody is retried within a few ticks", () => {
    const group = loseLeader(1);
    group.lose(({ kind }) => kind === "voteReply");
    group.tickUntil(() => group.raft("b").term === 2);
    group.heal();

    expect(group.tickUntil(() => group.leaders.length > 0)).toBeLessThanOrEqual(6);
  });

  test("a member that cannot win backs off to the election timeout", () => {
    const group = loseLeader(1);
    group.crash("b");
    group.tick(400);
    group.sent = [];

    group.tick(400);

    expect(group.sentOf("preVote", "b").length).toBeOneOf([2, 3, 4]);
  });

  test("a leader that restarts unnoticed is not held against itself", () => {
    const group = Group.led("abc");
    group.restart("a");

    group.campaign("a");

    expect(group.raft("a")).toMatchObject({ role: "leader", term: 2 });
  });
});

describe("transferring leadership", () => {
  test("the successor is first given the whole log, and proposals wait meanwhile", () => {
    const group = Group.led("abc");
    group.isolate("c");
    group.propose("a", "x");
    group.heal();

    expect(group.raft("a").transferLeadership("c")).toBe(true);
    expect(group.raft("a").acceptsProposals).toBe(false);
    group.tick(2);

    expect(group.leaders).toEqual(["c"]);
    expect(group.applied("c")).toEqual(["x"]);
  });

  test("a transfer that goes nowhere times out", () => {
    const group = Group.led("abc");
    group.crash("c");

    group.raft("a").transferLeadership("c");

    expect(group.tickUntil(() => group.raft("a").acceptsProposals)).toBe(ELECTION_TICKS);
  });

  test("only another voter that is alive can be the successor", () => {
    const group = Group.led("abc");
    group.add("d");
    group.change("a", "addLearner", "d");
    group.raft("a").setReachable("c", false);

    for (const id of "acdz") expect(group.raft("a").transferLeadership(id), id).toBe(false);
  });
});
