import { expect, test } from "vitest";
import { ELECTION_TICKS, Group } from "./group.ts";

function sleepingGroup() {
  const group = Group.led("abc");
  group.tickUntil(() => group.awake.length === 0);
  group.sent = [];
  return group;
}

test("an idle group falls asleep, and then even ticks make it say nothing", () => {
  const group = sleepingGroup();

  for (let i = 0; i < 3 * ELECTION_TICKS; i++) for (const id of "abc") group.raft(id).tick();
  group.settle();

  expect(group.sent).toEqual([]);
});

test("a leader that is the only member never needs a tick", () => {
  const group = Group.led("a");

  group.raft("a").wake();
  group.propose("a", "x");

  expect(group.awake).toEqual([]);
  expect(group.applied("a")).toEqual(["x"]);
});

test("a proposal wakes everyone for a while", () => {
  const group = sleepingGroup();

  group.propose("a", "x");

  expect(group.awake).toEqual(["a", "b", "c"]);
  expect(group.tickUntil(() => group.awake.length === 0)).toBeLessThan(ELECTION_TICKS);
});

test("a follower that lags keeps the group awake until it is called unreachable, and catches up on its return", () => {
  const group = Group.led("abc");
  group.crash("c");
  group.propose("a", "x");
  group.tick(2 * ELECTION_TICKS);
  expect(group.awake).toEqual(["a", "b"]);

  group.raft("a").setReachable("c", false);
  group.tickUntil(() => group.awake.length === 0);

  group.restart("c");
  group.raft("a").setReachable("c", true);
  group.tick(2);
  expect(group.applied("c")).toEqual(["x"]);
});

test("a follower that wakes alone gets back to sleep without ever doubting its leader", () => {
  const group = sleepingGroup();

  group.raft("c").wake();
  expect(group.awake).toEqual(["c"]);
  group.tickUntil(() => group.awake.length === 0);

  expect(group.sentOf("preVote")).toEqual([]);
  expect(group.sent.filter(({ to }) => to === "b")).toEqual([]);
});

test("a follower that missed the word to sleep asks for it again", () => {
  const group = Group.led("abc");
  group.lose(({ kind, to }) => kind === "sleep" && to === "c");
  group.tickUntil(() => group.raft("a").asleep);
  expect(group.awake).toEqual(["c"]);
  group.heal();

  group.tickUntil(() => group.awake.length === 0);

  expect(group.raft("c")).toMatchObject({ leader: "a", term: 1 });
});

test.each([
  ["wrongly forgets its leader", (group) => group.raft("c").forgetLeader()],
  ["restarts", (group) => group.restart("c")],
])("a follower that %s does not depose a sleeping one", (_, disturb) => {
  const group = sleepingGroup();

  disturb(group);
  group.tickUntil(() => group.awake.length === 0);

  for (const id of "abc") expect(group.raft(id)).toMatchObject({ leader: "a", term: 1 });
});

test("one follower that notices a sleeping leader's death is enough for an election", () => {
  const group = sleepingGroup();
  group.crash("a");

  group.raft("b").forgetLeader();
  group.tickUntil(() => group.leaders.length > 0);

  expect(group.raft("c").term).toBe(2);
});

test("a late word from an unreachable leader puts nobody to sleep", () => {
  const follower = sleepingGroup().raft("b");
  follower.setReachable("a", false);
  follower.forgetLeader();

  follower.step({ kind: "sleep", from: "a", to: "b", term: 1, commitIndex: 1 });

  expect(follower.asleep).toBe(false);
});

test("a late answer with no news lets the leader sleep on", () => {
  const leader = sleepingGroup().raft("a");

  leader.step({ kind: "heartbeatReply", from: "b", to: "a", term: 1, commitIndex: 1 });

  expect(leader.asleep).toBe(true);
});

test("a leader that wakes cut off steps down rather than going back to sleep", () => {
  const group = sleepingGroup();
  group.isolate("a");

  group.raft("a").wake();
  group.tick(ELECTION_TICKS);

  expect(group.leaders).toEqual([]);
});
