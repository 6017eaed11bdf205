import { describe, expect, test } from "vitest";
import { ELECTION_TICKS, Group } from "./group.ts";

function withLearner(founders, learner) {
  const group = Group.led(founders);
  group.add(learner);
  group.change("a", "addLearner", learner);
  return group;
}

describe("adding", () => {
  test("a newcomer is brought up by a snapshot although the leader still has entry 1", () => {
    const group = withLearner("a", "b");
    group.propose("a", "x");

    expect(group.raft("a").firstIndex).toBe(1);
    expect(group.sentOf("snapshot", "b")).toHaveLength(1);
    expect(group.raft("b").membership).toEqual({ voters: ["a"], learners: ["b"] });
    expect(group.applied("b")).toEqual(["x"]);
  });

  test("a blank member neither campaigns nor votes", () => {
    const group = new Group("ab");
    group.add("b");

    group.campaign("b");
    group.campaign("a");
    group.tick(3 * ELECTION_TICKS);

    expect(group.sent.filter(({ from, granted }) => from === "b" && granted !== false)).toEqual([]);
    expect(group.leaders).toEqual([]);
  });

  test("a learner counts towards no commit and never campaigns", () => {
    const group = withLearner("ab", "c");
    group.crash("b");
    group.propose("a", "x");
    expect(group.raft("a").matchIndexOf("c")).toBe(3);
    expect(group.applied("a")).toEqual([]);

    group.crash("a");
    group.tick(3 * ELECTION_TICKS);
    expect(group.raft("c")).toMatchObject({ role: "follower", leader: undefined, asleep: true });
  });

  test("a learner is promoted only once it has caught up", () => {
    const group = Group.led("a");
    group.change("a", "addLearner", "b");
    expect(group.change("a", "promote", "b")).toBe("learner-behind");

    group.add("b");
    group.tick(2);

    expect(group.change("a", "promote", "b")).toBe("appended");
    expect(group.raft("b").membership).toEqual({ voters: ["a", "b"], learners: [] });
  });

  test("a learner that has not heard of its promotion votes when it is asked", () => {
    const group = withLearner("ab", "c");
    group.isolate("c");
    group.change("a", "promote", "c");
    group.crash("a");
    group.heal();

    group.failOverTo("b");

    expect(group.leaders).toEqual(["b"]);
  });
});

describe("removing", () => {
  test("a removed voter is no longer needed for a commit", () => {
    const group = Group.led("ab");
    group.crash("b");
    group.propose("a", "x");

    group.change("a", "remove", "b");

    expect(group.applied("a")).toEqual(["x"]);
  });

  test("a removed member that does not know it cannot disturb the group", () => {
    const group = Group.led("abc");
    group.change("a", "remove", "c");

    group.tick(5 * ELECTION_TICKS);

    expect(group.raft("c").role).toBe("preCandidate");
    expect(group.raft("a")).toMatchObject({ role: "leader", term: 1 });
  });

  test("a leader that removes itself does not count itself, and hands over when the change commits", () => {
    const group = Group.led("abc");
    group.stalledDisks.add("c");
    group.change("a", "remove", "a");
    expect(group.raft("a")).toMatchObject({ role: "leader", commitIndex: 1, acceptsProposals: false });

    group.stalledDisks.clear();
    group.settle();

    expect(group.leaders).toEqual(["b"]);
    expect(group.raft("a")).toMatchObject({ role: "follower", asleep: true });
  });

  test("a leader that alone holds its own removal campaigns to finish it", () => {
    const group = Group.led("ab");
    group.isolate("b");
    group.change("a", "remove", "a");
    group.restart("a");
    group.heal();

    group.tickUntil(() => group.leaders.includes("b"));

    expect(group.raft("b").membership.voters).toEqual(["b"]);
  });

  test("a change that is replaced in the log is undone", () => {
    const group = Group.led("abc");
    group.isolate("a");
    group.change("a", "remove", "c");
    expect(group.raft("a").membership.voters).toEqual(["a", "b"]);
    group.failOverTo("b");

    group.heal();
    group.tick(2);

    expect(group.raft("a").membership.voters).toEqual(["a", "b", "c"]);
  });
});

describe("refusing", () => {
  test.each([
    ["b", "remove", "a", "not-leader"],
    ["a", "addLearner", "b", "already-a-member"],
    ["a", "promote", "a", "not-a-learner"],
    ["a", "remove", "z", "not-a-member"],
    ["a", "remove", "a", "last-voter"],
  ])("%s answers %s %s with %s", (id, kind, member, refusal) => {
    expect(withLearner("a", "b").change(id, kind, member)).toBe(refusal);
  });

  test("a change waits for the leader's first commit, and for the change before it", () => {
    const group = new Group("abc");
    group.lose(({ kind }) => kind === "append");
    group.campaign("a");
    expect(group.change("a", "remove", "c")).toBe("nothing-committed-in-term");

    group.heal();
    group.tick(2);
    group.isolate("a");
    expect(group.change("a", "remove", "c")).toBe("appended");
    expect(group.change("a", "remove", "b")).toBe("change-in-progress");
  });

  test("no change starts during a transfer", () => {
    const group = Group.led("abc");
    group.raft("a").transferLeadership("b");

    expect(group.change("a", "remove", "c")).toBe("handing-over");
  });

  test("a live voter is not removed if the rest would lack a majority", () => {
    const group = Group.led("abc");
    group.raft("a").setReachable("c", false);

    expect(group.change("a", "remove", "b")).toBe("would-lose-quorum");
    expect(group.change("a", "remove", "c")).toBe("appended");
  });
});
