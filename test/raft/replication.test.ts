import { describe, expect, test } from "vitest";
import { Raft } from "../../src/raft/raft.ts";
import { Group } from "./group.ts";

const numbers = (count) => Array.from({ length: count }, (_, index) => index);
const batchSizesTo = (group, id) =>
  group
    .sentOf("append", id)
    .map(({ entries }) => entries.length)
    .filter((size) => size > 0);

function quietGroup(founders, options) {
  const group = Group.led(founders, options);
  group.sent = [];
  return group;
}

describe("replicating", () => {
  test("proposals share one append, and everyone applies them without a tick", () => {
    const group = quietGroup("abc");

    group.propose("a", "x", "y", "z");

    expect(batchSizesTo(group, "b")).toEqual([3]);
    for (const id of "abc") expect(group.applied(id)).toEqual(["x", "y", "z"]);
  });

  test("a follower that does not answer is sent a bounded amount, and the rest once it does", () => {
    const group = quietGroup("abc", { maxAppendBytes: 200, maxInFlightBytes: 500 });
    group.stalledDisks.add("c");

    group.propose("a", ...numbers(20));
    group.tick(10);
    expect(batchSizesTo(group, "c")).toEqual([2, 2, 1]);
    expect(group.raft("a").matchIndexOf("b")).toBe(21);
    expect(group.raft("a").lowestMatchIndex).toBe(1);

    group.stalledDisks.clear();
    group.settle();
    expect(group.applied("c")).toEqual(numbers(20));
  });

  test("an entry above every bound travels alone", () => {
    const group = quietGroup("ab");

    group.raft("a").propose("small", 10);
    group.raft("a").propose("huge", 1_000_000);
    group.propose("a", "small again");

    expect(batchSizesTo(group, "b")).toEqual([1, 1, 1]);
    expect(group.applied("b")).toEqual(["small", "huge", "small again"]);
  });

  test.each(["append", "appendAccepted"])("a full window recovers by a heartbeat when every %s was lost", (lost) => {
    const group = quietGroup("ab", { maxInFlightBytes: 200 });
    group.lose(({ kind }) => kind === lost);
    group.propose("a", ...numbers(5));
    group.heal();

    group.tick(2);

    expect(group.applied("b")).toEqual(numbers(5));
  });

  test("a reset link is probed at once", () => {
    const group = quietGroup("ab");
    group.isolate("b");
    group.propose("a", "x");
    group.heal();

    group.raft("a").unreachable("b");
    group.settle();

    expect(group.applied("b")).toEqual(["x"]);
  });

  test("a long conflict is found with one rejection", () => {
    const group = Group.led("abc");
    group.isolate("a");
    group.propose("a", ...numbers(80).map((number) => `doomed ${number}`));
    group.failOverTo("b");
    group.propose("b", ...numbers(50));
    group.heal();
    group.sent = [];

    group.raft("b").transferLeadership("c");
    group.settle();

    expect(group.sentOf("appendRejected")).toHaveLength(1);
    expect(group.applied("a")).toEqual(numbers(50));
  });

  test("a late copy of an append does not cut off what followed it", () => {
    const group = quietGroup("ab");
    group.lose(({ kind }) => kind === "appendAccepted");
    group.propose("a", "x");
    group.propose("a", "y");

    group.raft("b").step(group.sentOf("append")[0]);

    expect(group.raft("b").entryAt(3)).toMatchObject({ command: "y" });
  });
});

describe("storing", () => {
  test("the leader sends while it writes, and two followers commit without it", () => {
    const group = Group.led("abc");
    group.stalledDisks.add("a");

    group.propose("a", "x");

    expect(group.applied("a")).toEqual(["x"]);
  });

  test.each(["a", "b"])("the copy on %s counts only once it is stored", (id) => {
    const group = Group.led("ab");
    group.stalledDisks.add(id);
    group.propose("a", "x");
    expect(group.applied("a")).toEqual([]);

    group.stalledDisks.clear();
    group.settle();
    expect(group.applied("a")).toEqual(["x"]);
  });

  test("outstanding Readies commit one by one as they are stored", () => {
    const raft = Group.led("a").raft("a");
    const readies = ["x", "y"].map((command) => raft.propose(command, 1) && raft.takeReady());

    raft.stored(readies[0]);
    expect(raft.takeReady().committed).toMatchObject([{ command: "x" }]);
    raft.stored(readies[1]);
    expect(raft.takeReady().committed).toMatchObject([{ command: "y" }]);
  });

  test("entries that are replaced while they wait for the disk leave no trace", () => {
    const group = Group.led("abc");
    group.isolate("a");
    group.stalledDisks.add("a");
    group.propose("a", "doomed", "doomed too", "doomed as well");
    group.failOverTo("b");
    group.heal();
    const entries = [group.raft("b").entryAt(2)];
    group.send({ ...group.sentOf("append", "a")[0], entries });
    group.settle();
    expect(group.raft("a").lastIndex).toBe(2);

    group.stalledDisks.clear();
    group.propose("b", "x");
    group.restart("a");
    group.tick(2);

    expect(group.raft("a").lastIndex).toBe(3);
    expect(group.applied("a")).toEqual(["x"]);
  });

  test("a follower never vouches for an entry that was replaced before it was handed out", () => {
    const raft = new Group("abc").raft("c");
    for (const [term, from] of [
      [1, "a"],
      [2, "b"],
    ]) {
      const entries = [{ kind: "noop", index: 1, term }];
      raft.step({ kind: "append", from, to: "c", term, previousIndex: 0, previousTerm: 0, entries, commitIndex: 0 });
    }

    expect(raft.takeReady()).toMatchObject({ entries: [{ term: 2 }], messagesAfterStore: [{ to: "b" }] });
  });
});

describe("figure 8 of the Raft paper", () => {
  function spreadOldEntryToMajority(RaftClass) {
    const group = Group.led("abcde", { RaftClass, maxAppendBytes: 1 });
    // a gets x to b alone.
    group.isolate("ab");
    group.propose("a", "x");
    group.crash("a");
    // e wins term 2 and writes to the same index, but reaches nobody.
    group.lose(({ kind }) => kind === "append");
    group.failOverTo("e");
    group.crash("e");
    // a comes back, learns of term 2 and wins term 3. It gets x to c, but not its own first entry.
    group.heal();
    group.restart("a");
    group.lose(({ kind, to, entries }) => kind === "append" && (to === "d" || entries[0]?.term === 3));
    group.failOverTo("a");
    group.failOverTo("a");
    expect(group.leaders).toEqual(["a"]);
    for (const id of "abc") expect(group.raft("a").matchIndexOf(id)).toBeGreaterThanOrEqual(2);
    return group;
  }

  function bringBackRival(group) {
    group.crash("a");
    group.heal();
    group.restart("e");
    group.failOverTo("e");
    group.failOverTo("e");
  }

  test("an earlier term's entry on a majority is not committed, for it can still be replaced", () => {
    const group = spreadOldEntryToMajority(Raft);
    expect(group.applied("a")).toEqual([]);

    bringBackRival(group);

    expect(group.raft("c").entryAt(2)).toMatchObject({ kind: "noop", term: 2 });
  });

  test("a leader that commits it by counting loses a committed entry", () => {
    class CountsAnyTerm extends Raft {
      mayCommitByCounting() {
        return true;
      }
    }
    const group = spreadOldEntryToMajority(CountsAnyTerm);
    expect(group.applied("a")).toEqual(["x"]);

    expect(() => bringBackRival(group)).toThrow("leader completeness is broken");
  });
});
