import { expect, test } from "vitest";
import { Decoder, Encoder } from "../../src/primitives/encoding.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { DELAYS } from "../../src/queue/delays/delay-section.ts";
import { decodeShape, encodeShape } from "../../src/queue/state/batch.ts";
import { areFactColumns, factAt, factColumnsOf } from "../../src/queue/state/facts.ts";
import { QueueState } from "../../src/queue/state/state.ts";

const ids = new IdRanges([1, 3]);

function stateWithTwoMessages() {
  const state = new QueueState(undefined, 1);
  state.levelOf(1).ids.addAll(ids);
  return state;
}

test("a batch stores a column only for a fact that one of its messages has", () => {
  const plain = { count: 3, sizes: 5, ttlsMs: -1 };
  expect([...encodeShape(new Encoder(), plain).finish()]).toEqual([3, 1, 5, 0]);
  const facts = factColumnsOf([undefined, { dueAtMs: 2 ** 41 }], 3);
  const read = decodeShape(new Decoder(encodeShape(new Encoder(), { ...plain, facts }).finish()));
  expect([0, 1, 2].map((offset) => factAt(read.facts, "dueAtMs", offset))).toEqual([0, 2 ** 41, 0]);
  expect(factColumnsOf([{ dueAtMs: 7 }, { dueAtMs: 7 }], 2)).toEqual({ dueAtMs: 7 });
});

test("columns from another node must be known, valid and as long as their batch", () => {
  expect(areFactColumns({ dueAtMs: [1, 2] }, 2)).toBe(true);
  for (const wrong of [null, { dueAtMs: [1] }, { dueAtMs: -1 }, { dueAtMs: ["1", 2] }, { other: 1 }]) {
    expect(areFactColumns(wrong, 2)).toBe(false);
  }
});

test("a snapshot has a section only while that is not empty", () => {
  const state = stateWithTwoMessages();
  const plain = state.snapshot();
  expect([...plain]).toEqual([0, 0, 1, 1, 1, 1, 1, 2, 0, 0, 0, 0]);
  state.apply({ kind: "delay", ids, dueAtMs: 99 }, undefined, true);
  const follower = stateWithTwoMessages();
  follower.restore(state.snapshot(), follower.blank());
  expect(follower.sections.get(DELAYS).retryAtMs.get(2)).toBe(99);
  state.apply({ kind: "release", ids }, undefined, true);
  expect(state.snapshot()).toEqual(plain);
});
