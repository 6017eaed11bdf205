import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { decodeCheckpoint, encodeCheckpointInPieces } from "../../src/groups/host/group-records.ts";
import { QueueReplica } from "../../src/groups/queue-replica.ts";
import { KEYS } from "../../src/queue/deduplication/key-section.ts";
import { KEY_RECORD_BYTES } from "../../src/queue/deduplication/keys.ts";
import { QueueState } from "../../src/queue/state/state.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, range } from "../support/clients.ts";
import { FOR_AN_HOUR, figuresOf, keyed, send } from "./support.ts";

const addKeys = (count, keptCount) => ({ kind: "keys", added: randomBytes(count * KEY_RECORD_BYTES), keptCount });

test("a checkpoint copies no key, and stays as it was while the keys change", () => {
  const state = new QueueState(undefined, 1);
  state.apply(addKeys(5000, 4000));
  const before = state.snapshot();
  const point = { index: 1, term: 1, membership: { voters: [], learners: [] } };
  const pieces = encodeCheckpointInPieces({
    hardState: { term: 1 },
    point,
    state: state.checkpointInPieces(),
    entries: [],
  });
  const memory = new Set(state.sections.get(KEYS).table.pieces.map(({ buffer }) => buffer));
  expect(Buffer.concat(pieces.filter(({ buffer }) => !memory.has(buffer))).length).toBeLessThan(100);

  state.apply(addKeys(5000, 10));
  const recovered = state.blank();
  recovered.recover(decodeCheckpoint(Buffer.concat(pieces)).state);
  expect(recovered.snapshot().equals(before)).toBe(true);
});

test("a checkpoint with more pieces than one system call takes is whole after a restart", async () => {
  const lead = vi.spyOn(QueueReplica.prototype, "lead");
  onTestFinished(() => lead.mockRestore());
  const broker = await startBroker();
  await declare(await broker.channel(), "q", "quorum", FOR_AN_HOUR);
  await send(await broker.channel(), keyed(range(1, 3)));
  const [replica] = lead.mock.contexts;
  // Publishing this many would take seconds. They lie behind the real keys, so no sweep reaches them.
  replica.state.apply(addKeys(300_000, 300_003));
  replica.group.checkpoint();
  await broker.restart();
  const channel = await broker.channel();
  await send(channel, keyed(range(1, 4), 10));
  expect(await drainNumbers(channel, "q")).toEqual([1, 2, 3, 14]);
  expect(await figuresOf(broker)).toEqual({ keys: 300_004, duplicates: 3 });
});
