// Writes logs of format 1, in the shapes that the fixture lacks. Its sizes and layouts are those of release 0.1.0.
import { crc32 } from "node:zlib";
import { writeFlushHeader } from "../../src/log/format.ts";
import { indexFile, segmentFile } from "../../src/log/segment.ts";
import { SegmentIndex } from "../../src/log/segment-index.ts";
import { Encoder } from "../../src/primitives/encoding.ts";

export const SELF = "self";
export const ENQUEUED_AT_MS = 1_700_000_000_000;
export const Mark = { open: 0, gone: 1, rejected: 2, overflowed: 3, returned: (count) => 4 * count };
const SALT = 7;

export const bodyFor = (id) => Buffer.from(`body ${id}`);

export function segmentHeader(number) {
  const bytes = Buffer.concat([Buffer.from("WEIR-LOG")], 24);
  for (const [i, value] of [1, number, SALT].entries()) bytes.writeUInt32LE(value, 8 + 4 * i);
  bytes.writeUInt32LE(crc32(bytes.subarray(0, 20)), 20);
  return bytes;
}

/** `segments` lists the records of each, from number 1, or has `undefined` for one that compaction has removed. */
export function logFiles(segments, existing = []) {
  const files = new Map();
  const earlier = [...existing];
  for (const [i, records] of segments.entries()) {
    if (!records) continue;
    const number = i + 1;
    const manifest = new Encoder().integer(1_000_000);
    manifest.list(earlier, (segment) => manifest.integer(segment.number).integer(segment.sizeBytes));
    const index = new SegmentIndex();
    const parts = [Buffer.alloc(18)];
    let sizeBytes = 24 + 18;
    for (const record of [{ kind: 4, head: manifest.finish() }, ...records]) {
      const [head, ...body] = recordParts(record);
      index.add(sizeBytes, head);
      for (const part of [head, ...body]) sizeBytes += part.length;
      parts.push(head, ...body);
    }
    writeFlushHeader(parts[0], { number: 0, sizeBytes: sizeBytes - 24 }, SALT);
    files.set(segmentFile(number), Buffer.concat([segmentHeader(number), ...parts]));
    if (number < segments.length) files.set(indexFile(number), index.finish(number));
    earlier.push({ number, sizeBytes });
  }
  return files;
}

function recordParts({ kind, group = 0, head = Buffer.alloc(0), bodyId = 0, body }) {
  const bytes = Buffer.concat([Buffer.alloc(25), head]);
  bytes[4] = kind;
  bytes.writeUIntLE(group, 5, 6);
  bytes.writeUInt32LE(head.length, 11);
  bytes.writeUIntLE(bodyId, 15, 6);
  bytes.writeUInt32LE(body?.length ?? 0, 21);
  bytes.writeUInt32LE(crc32(bytes.subarray(4)), 0);
  if (!body) return [bytes];
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32LE(crc32(body));
  return [bytes, checksum, body];
}

const snapshot = (group, body) => ({ kind: 2, group, bodyId: 999_999, body });

export const identity = () => snapshot(2 ** 48 - 1, Buffer.from(JSON.stringify({ member: SELF, boot: 3 })));

export const copy = (bodyId) => ({ kind: 3, bodyId, body: bodyFor(bodyId) });

/** `levels` has `{ nextId, horizon, batches }`, and `entries` what `command` returns. */
export function checkpoint(group, { voters = [SELF], index = 0, isSealed = false, levels = [], entries = [] } = {}) {
  const state = new Encoder().flag(isSealed);
  state.list(["earlier"], (member) => state.text(member).integer(2).integer(41).integer(0));
  state.list(levels, ({ nextId, horizon, batches }) =>
    state
      .integer(nextId)
      .integer(horizon)
      .list(batches, (batch) => writeBatch(state, batch).list(batch.marks ?? [], (mark) => state.integer(mark))),
  );
  const out = writeMembership(new Encoder().integer(1).text("").integer(index).integer(1), voters);
  const writeBody = ({ bodyId }) => out.integer(bodyId).integer(bodyFor(bodyId).length);
  out.bytes(state.finish()).list(
    levels.flatMap(({ batches }) => batches),
    writeBody,
  );
  out.list(entries, (entry) => {
    out.flag(entry.body !== undefined);
    if (entry.body) writeBody(entry);
    out.bytes(entry.head);
  });
  return snapshot(group, out.finish());
}

export function vote(group, term, votedFor, commitIndex) {
  return { kind: 1, group, head: new Encoder().integer(0).integer(term).text(votedFor).integer(commitIndex).finish() };
}

export function membership(group, index, voters) {
  return { kind: 1, group, head: writeMembership(new Encoder().integer(3).integer(index).integer(1), voters).finish() };
}

export function command(group, index, { bytes, bodyId, isAbsent }, term = 1) {
  const body = bodyId && bodyFor(bodyId);
  const head = new Encoder().integer(2).integer(index).integer(term).bytes(bytes);
  return { kind: 1, group, head: head.integer(body?.length ?? 0).finish(), ...(!isAbsent && { bodyId, body }) };
}

/** Its body's id is its first message's, unless it is given. */
export function enqueue({ firstId, bodyId = firstId, isAbsent, overflowed, ...shape }) {
  const out = new Encoder().integer(1).text("sender").integer(1).integer(firstId).integer(firstId);
  writeBatch(out, { firstId, ...shape }).flag(overflowed !== undefined);
  out.list(overflowed ?? [], (offset) => out.integer(offset).integer(1));
  return { bytes: out.finish(), bodyId, isAbsent };
}

export function amend(kind, firstId, count = 1) {
  const tag = { remove: 2, return: 5, reject: 6 }[kind];
  return { bytes: new Encoder().integer(tag).integer(1).integer(firstId).integer(count).finish() };
}

export const horizon = (id) => ({ bytes: new Encoder().integer(3).integer(id).finish() });

export const seal = () => ({ bytes: Buffer.of(4) });

function writeBatch(out, { firstId, count = 1, sizes = 10, ttlMs = -1 }) {
  out.integer(firstId).integer(count);
  out.integer(ttlMs + 1).flag(!Array.isArray(sizes));
  for (const size of [sizes].flat()) out.integer(size);
  return out.integer(ENQUEUED_AT_MS);
}

function writeMembership(out, voters) {
  return out.list(voters, (voter) => out.text(voter)).integer(0);
}
