import { expect, test } from "vitest";
import { ELECTION_TICKS, Group } from "./group.ts";

/** c has missed entries that the leader has forgotten. */
function leaveBehind() {
  const group = Group.led("abc");
  group.isolate("c");
  group.propose("a", "x", "y");
  group.compact("a");
  group.heal();
  return group;
}

test("compaction forgets entries but not the membership that they made", () => {
  const group = Group.led("abc");
  group.change("a", "remove", "c");
  group.propose("a", "x");
  const raft = group.raft("a");
  expect(raft.snapshotPointAt(1).membership.voters).toEqual(["a", "b", "c"]);

  raft.compact(2);

  expect(raft).toMatchObject({ firstIndex: 3, lastIndex: 3, membership: { voters: ["a", "b"] } });
  expect(raft.entryAt(2)).toBeUndefined();
  expect(raft.entryAt(3)).toMatchObject({ command: "x" });
});

test("an entry that was not handed out as committed cannot be compacted", () => {
  const raft = Group.led("a").raft("a");
  const { index } = raft.propose("x", 1);

  expect(() => raft.compact(index)).toThrow("handed out as committed");
});

test("a follower behind the log gets one snapshot, and entries from there", () => {
  const group = leaveBehind();

  group.tick(2);
  group.propose("a", "z");

  expect(group.sentOf("snapshot")).toHaveLength(1);
  expect(group.applied("c")).toEqual(["x", "y", "z"]);
});

test("no snapshot is wanted for a member until it answers", () => {
  const group = leaveBehind();
  group.crash("c");
  group.raft("a").unreachable("c");
  group.propose("a", "z");
  group.compact("a");

  group.tick(2 * ELECTION_TICKS);
  expect(group.sentOf("snapshot")).toEqual([]);

  group.restart("c");
  group.tick(2);
  expect(group.applied("c")).toEqual(["x", "y", "z"]);
});

test("a transfer may take any time, and is repeated only when it has failed", () => {
  const group = leaveBehind();
  group.lose(({ kind }) => kind === "snapshot");
  group.tick(3 * ELECTION_TICKS);
  expect(group.sentOf("snapshot")).toHaveLength(1);

  group.heal();
  group.raft("a").snapshotFailed("c");
  group.tick(2);

  expect(group.applied("c")).toEqual(["x", "y"]);
});

test("the leader goes on when the reply to a snapshot is lost", () => {
  const group = leaveBehind();
  group.lose(({ kind }) => kind === "appendAccepted");
  group.tick(2);
  group.heal();

  group.propose("a", "z");
  group.tick(2);

  expect(group.sentOf("snapshot")).toHaveLength(1);
  expect(group.applied("c")).toEqual(["x", "y", "z"]);
});

test("a snapshot that was restored but lost in a crash is sent again", () => {
  const group = leaveBehind();
  group.lose(({ kind }) => kind === "snapshot");
  group.tick(2);
  group.heal();
  group.stalledDisks.add("c");
  group.hosts.get("c").receive(group.sentOf("snapshot")[0]);
  group.tick(2);
  expect(group.applied("c")).toEqual(["x", "y"]);
  expect(group.raft("a").matchIndexOf("c")).toBe(1);

  group.restart("c");
  group.stalledDisks.clear();
  group.tick(2);

  expect(group.sentOf("snapshot")).toHaveLength(2);
  expect(group.applied("c")).toEqual(["x", "y"]);
});

test("a follower keeps a log that already reaches the snapshot", () => {
  const group = Group.led("abc");
  group.lose(({ kind }) => kind === "commit");
  group.propose("a", "x", "y");

  expect(group.raft("c").restore("a", 1, group.raft("a").snapshotPointAt(2))).toBe(false);
  expect(group.raft("c")).toMatchObject({ commitIndex: 2, lastIndex: 3 });
});

test("a deposed leader's snapshot is refused", () => {
  const group = leaveBehind();
  group.isolate("a");
  group.lose(({ kind }) => kind === "append");
  group.failOverTo("b");

  expect(group.raft("c").restore("a", 1, group.raft("a").snapshotPointAt(3))).toBe(false);
  expect(group.raft("c").lastIndex).toBe(1);
});
