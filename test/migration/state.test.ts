import { expect, test } from "vitest";
import { IDENTITY_GROUP } from "../../src/groups/membership/identity.ts";
import { NO_TTL } from "../../src/queue/state/batch.ts";
import { DeadLetterCause } from "../../src/queue/state/state.ts";
import { range } from "../support/clients.ts";
import {
  amend,
  checkpoint,
  command,
  copy,
  ENQUEUED_AT_MS,
  enqueue,
  horizon,
  identity,
  logFiles,
  Mark,
  membership,
  SELF,
  seal,
  vote,
} from "./format-1.ts";
import { Machine } from "./machine.ts";

const THREE = [SELF, "b", "c"];
const HIGH_ID = 2 * 2 ** 44 + 1;

async function migrated(first, ...later) {
  return (await Machine.with(logFiles([[identity(), ...first], ...later]))).start();
}

test("a checkpoint keeps its marks, levels and senders, and finds each body in its latest place", async () => {
  const marks = [Mark.gone, Mark.returned(3), Mark.rejected, Mark.overflowed, Mark.open];
  const levels = [
    { nextId: HIGH_ID + 1, horizon: HIGH_ID, batches: [{ firstId: HIGH_ID, ttlMs: 0, bodyId: 8 }] },
    { nextId: 20, horizon: 5, batches: [{ firstId: 1, count: 5, sizes: [1, 2, 3, 4, 5], marks, bodyId: 7 }] },
  ];
  const stale = { ...copy(7), body: Buffer.from("stale!") };
  const found = await migrated([stale, copy(8), checkpoint(1), checkpoint(1, { index: 9, levels })], [copy(7)]);
  expect(found[IDENTITY_GROUP]).toBe('{"member":"self","boot":3}');
  expect(found[1]).toMatchObject({
    point: { index: 9, term: 1, membership: { voters: [SELF], learners: [] } },
    ids: [2, 6, HIGH_ID, HIGH_ID + 1],
    bodyBytes: 24,
    returns: [[2, 3, 3]],
    awaitingDeadLetter: [
      [3, 4, DeadLetterCause.rejected],
      [4, 5, DeadLetterCause.overflowed],
    ],
    levels: [
      { nextId: 20, horizon: 5 },
      { nextId: HIGH_ID + 1, horizon: HIGH_ID },
    ],
    lastSequences: [41, 0],
    batches: [
      { firstId: 1, sizes: [1, 2, 3, 4, 5], ttlsMs: NO_TTL, enqueuedAtMs: ENQUEUED_AT_MS, body: "body 7" },
      { firstId: HIGH_ID, sizes: 10, ttlsMs: 0, body: "body 8" },
    ],
  });
});

test("a sole voter's entries are all applied", async () => {
  const commands = [
    enqueue({ firstId: 1, count: 4, overflowed: [3] }),
    amend("remove", 1),
    amend("return", 2),
    amend("reject", 3),
    horizon(4),
  ];
  const found = await migrated(
    [checkpoint(1), checkpoint(2), checkpoint(3, { isSealed: true })],
    commands.map((each, i) => command(1, i + 1, each)),
    [command(2, 1, enqueue({ firstId: 1 })), command(2, 2, seal())],
  );
  expect(found[1]).toMatchObject({
    point: { index: 5 },
    entries: [],
    ids: [2, 5],
    returns: [[2, 3, 1]],
    awaitingDeadLetter: [
      [3, 4, DeadLetterCause.rejected],
      [4, 5, DeadLetterCause.overflowed],
    ],
    levels: [{ nextId: 5, horizon: 4 }],
    lastSequences: [41, 1],
  });
  for (const id of [2, 3]) expect(found[id]).toMatchObject({ isSealed: true, ids: [] });
});

test("a member applies what is noted as committed, and keeps its vote and the other entries", async () => {
  const entries = [1, 2].map((id) => command(1, id, enqueue({ firstId: id })));
  const found = await migrated(
    [copy(1), copy(2), checkpoint(1, { voters: THREE, entries })],
    [command(1, 3, enqueue({ firstId: 3 })), command(1, 4, amend("remove", 1)), vote(1, 1, "c", 1)],
    [vote(1, 2, "b", 0), command(1, 3, enqueue({ firstId: 3, ttlMs: 5, bodyId: 33 }), 2)],
  );
  expect(found[1]).toMatchObject({
    hardState: { term: 2, votedFor: "b" },
    point: { index: 1, term: 1, membership: { voters: THREE } },
    ids: [1, 2],
    entries: [
      { index: 2, term: 1, command: { kind: "enqueue", firstId: 2 }, body: "body 2" },
      { index: 3, term: 2, command: { firstId: 3, shape: { count: 1, sizes: 10, ttlsMs: 5 } }, body: "body 33" },
    ],
  });
});

test("nothing counts as committed once a second voter is added, or because another member votes alone", async () => {
  const first = (group) => command(group, 1, enqueue({ firstId: 1 }));
  const growing = [checkpoint(1), first(1), membership(1, 2, [SELF, "b"]), command(1, 3, amend("remove", 1))];
  const found = await migrated([...growing, checkpoint(2, { voters: ["b"] }), first(2), checkpoint(3, { voters: [] })]);
  expect(found[1]).toMatchObject({
    point: { index: 1, membership: { voters: [SELF] } },
    entries: [{ index: 2, membership: { voters: [SELF, "b"] } }, { command: { kind: "remove", ids: [1, 2] } }],
  });
  expect(found[2]).toMatchObject({ point: { index: 0 }, entries: [{ index: 1 }] });
  expect(found[3].point.membership.voters).toEqual([]);
});

test("absent bodies stay absent", async () => {
  // Never received, in a segment that is gone, and present.
  const batches = [0, 50, 51].map((bodyId, i) => ({ firstId: i + 1, bodyId }));
  const levels = [{ nextId: 4, horizon: 1, batches }];
  const absent = (index, firstId) => command(1, index, enqueue({ firstId, isAbsent: true }));
  const found = await migrated([
    copy(51),
    checkpoint(1, { voters: THREE, levels, entries: [absent(1, 4), command(1, 2, enqueue({ firstId: 5 }))] }),
    absent(3, 6),
    vote(1, 1, "", 1),
  ]);
  expect(found[1]).toMatchObject({
    ids: [3, 4],
    batches: [{ body: "body 51" }],
    levels: [{ nextId: 5 }],
    entries: [{ body: "absent" }, { body: "absent" }],
  });
});

test("what compaction has left of a deleted queue is dropped", async () => {
  const left = [checkpoint(1), command(1, 1, enqueue({ firstId: 1 })), command(2, 7, seal())];
  const found = await migrated(left, undefined, [command(1, 9, seal()), checkpoint(3)]);
  expect(Object.keys(found)).toEqual(["3", String(IDENTITY_GROUP)]);
});

test("a deep queue keeps its order across many pages and segments", async () => {
  const batches = range(1, 2000).map((id) => ({ firstId: id, bodyId: id }));
  const later = range(2001, 4000).map((id) => enqueue({ firstId: id }));
  const removals = range(1, 1000).map((n) => amend("remove", 4 * n));
  const { 1: queue } = await migrated(
    [...range(1, 2000).map(copy), checkpoint(1, { levels: [{ nextId: 2001, horizon: 1, batches }] })],
    [...later, ...removals].map((each, i) => command(1, i + 1, each)),
  );
  const kept = range(1, 4000).filter((id) => id % 4 !== 0);
  expect(queue.batches.map(({ body }) => body)).toEqual(kept.map((id) => `body ${id}`));
  expect(queue.bodyBytes).toBe(10 * kept.length);
});
