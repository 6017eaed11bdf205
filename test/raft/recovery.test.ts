import { expect, test } from "vitest";
import { Raft } from "../../src/raft/raft.ts";
import { ELECTION_TICKS, Group } from "./group.ts";

const A_WHILE = 5 * ELECTION_TICKS;

/** `x` is committed by a and b, while c is cut off. */
function committedWithoutC(options) {
  const group = Group.led("abc", options);
  group.isolate("c");
  group.propose("a", "x");
  expect(group.applied("a")).toEqual(["x"]);
  return group;
}

test("a follower gets again what it has lost, even from a sleeping leader, and then counts again", () => {
  const group = Group.led("abc");
  group.propose("a", "x");
  group.tickUntil(() => group.awake.length === 0);
  group.restartDamaged("b");
  expect(group.raft("b").isRecovering).toBe(true);

  group.tickUntil(() => group.awake.length === 0);
  expect(group.raft("b").isRecovering).toBe(false);
  group.crash("c");
  group.propose("a", "y");
  expect(group.applied("b")).toEqual(["x", "y"]);
});

test("a recovering member's vote does not elect one that lacks a committed entry", () => {
  const group = committedWithoutC();
  group.crash("a");
  group.restartDamaged("b");
  group.heal();
  group.tick(A_WHILE);
  expect(group.leaders).toEqual([]);

  group.restart("a");
  group.tickUntil(() => group.applied("b").length > 0 && group.applied("c").length > 0);
  expect([group.applied("b"), group.applied("c")]).toEqual([["x"], ["x"]]);
});

test("a member that has forgotten its vote does not help the leader of an earlier term to commit", () => {
  const group = Group.led("abc");
  group.isolate("a");
  group.lose(({ kind }) => kind === "append");
  group.failOverTo("c");
  expect(group.leaders).toEqual(["a", "c"]);
  group.restartDamaged("b");
  expect(group.raft("b").term).toBe(group.raft("a").term);

  group.heal();
  group.isolate("c");
  group.propose("a", "x");
  group.tick(A_WHILE);
  expect(group.referee.commands).toEqual([]);
  expect(group.raft("b").isRecovering).toBe(true);
});

test.for(["a", "ab", "abc", "abcde"])("the group %s recovers when all its members suspect their disks", (ids) => {
  const group = Group.led(ids);
  group.propose("a", "x");
  for (const host of group.hosts.values()) host.suspectDisk();
  for (const host of group.hosts.values()) host.start();

  group.tickUntil(() => [...ids].every((id) => !group.raft(id).isRecovering));
  for (const id of ids) expect(group.applied(id)).toEqual(["x"]);
});

test("an only voter that has lost a promotion does not go on without the member that it promoted", () => {
  const group = Group.led("a");
  group.add("b");
  group.change("a", "addLearner", "b");
  group.tick(3);
  group.raft("a").changeMembership({ kind: "promote", member: "b" });
  group.propose("a", "x");
  expect(group.applied("b")).toEqual(["x"]);
  group.restartDamaged("a");
  expect(group.raft("a").membership.voters).toEqual(["a"]);

  group.campaign("a");
  group.tickUntil(() => !group.raft("a").isRecovering);
  expect(group.applied("a")).toEqual(["x"]);
});

test("leadership is not handed to a recovering member", () => {
  const group = Group.led("abc");
  group.lose(({ kind }) => kind === "recovered");
  group.restartDamaged("b");
  group.tick(5);
  expect(group.raft("a").transferLeadership("b")).toBe(false);

  group.heal();
  group.tick(5);
  expect(group.raft("a").transferLeadership("b")).toBe(true);
});

test("a follower that has less than it acknowledged, and does not know it, is sent the entries again", () => {
  class Unaware extends Raft {
    constructor(options) {
      super({ ...options, mayHaveLostWrites: false });
    }
  }
  const group = committedWithoutC({ RaftClass: Unaware });
  group.restartDamaged("b");

  group.tickUntil(() => group.applied("b").length > 0);
  expect(group.applied("b")).toEqual(["x"]);
  expect(group.leaders).toEqual(["a"]);
});
