// A packet's shape is checked before any group sees it, since a group that throws halfway through one is left in an
// unknown state.

import { decodeCommand } from "../../catalog/commands.ts";
import type { CallPacket } from "../../peers/calls.ts";
import {
  byKind,
  fields,
  isCount,
  isFlag,
  isNumber,
  isText,
  listOf,
  oneOf,
  optional,
  type ShapeCheck,
} from "../../peers/shapes.ts";
import { areAddedAnnotations } from "../../queue/modifications/modification.ts";
import type { Question } from "../../queue/questions.ts";
import { DISPOSITIONS } from "../../queue/requests.ts";
import { type BatchShape, NO_TTL } from "../../queue/state/batch.ts";
import { areFactColumns } from "../../queue/state/facts.ts";
import type { Message } from "../../raft/message.ts";
import { decodeProposal } from "../catalog/catalog-records.ts";
import type { FromLeader, Packet, ToLeader } from "./protocol.ts";

const counts = listOf(isCount);
const ids: ShapeCheck = (value) => counts(value) && (value as number[]).length % 2 === 0;
const columnOf =
  (check: ShapeCheck): ShapeCheck =>
  (value) =>
    check(value) || listOf(check)(value);
const basicShape = fields({
  count: isCount,
  sizes: columnOf(isCount),
  ttlsMs: columnOf((value) => value === NO_TTL || isCount(value)),
});
const shape: ShapeCheck = (value) => {
  if (!basicShape(value)) return false;
  const { facts, count } = value as BatchShape;
  return facts === undefined || areFactColumns(facts, count);
};
const modification = fields({
  isFailed: isFlag,
  annotations: (value) => isText(value) && areAddedAnnotations(value as string),
});
const epoch = fields({ term: isCount, number: isCount });

const envelope = { from: isText, to: isText, term: isCount, recoveryId: optional(isCount) };
const voteRequest = { ...envelope, lastIndex: isCount, lastTerm: isCount, isToLearner: optional(isFlag) };
const voteReply = { ...envelope, granted: isFlag, toRecoveryId: optional(isCount) };
const commitNotice = { ...envelope, commitIndex: isCount, commitTerm: isCount };
const message = byKind<Message<never>["kind"]>({
  preVote: voteRequest,
  vote: voteRequest,
  preVoteReply: voteReply,
  voteReply,
  append: { ...envelope, commitIndex: isCount, previousIndex: isCount, previousTerm: isCount },
  appendAccepted: { ...envelope, matchIndex: isCount },
  appendRejected: { ...envelope, previousIndex: isCount, hintIndex: isCount, hintTerm: isCount },
  heartbeat: commitNotice,
  commit: commitNotice,
  sleep: commitNotice,
  heartbeatReply: { ...envelope, commitIndex: isCount },
  recovered: { ...envelope, toRecoveryId: isCount, index: isCount },
  takeOver: envelope,
  wake: envelope,
  snapshotRequest: envelope,
  staleTerm: envelope,
});

const question = byKind<Question["kind"]>({
  count: {},
  declare: {},
  purge: {},
  seal: { ifUnused: isFlag, ifEmpty: isFlag },
});

const toLeader = byKind<ToLeader["kind"]>({
  enqueue: {
    sequence: isCount,
    answeredBelow: isCount,
    shape,
    level: isCount,
    transient: ids,
    isDeadLetter: isFlag,
    isMoved: optional(isFlag),
    settling: optional(ids),
  },
  resume: {},
  consume: {
    request: isCount,
    terms: fields({ isExclusive: isFlag, priority: isNumber, sinceMs: isNumber, activeSinceMs: optional(isNumber) }),
  },
  allow: { consumer: isCount, allowance: fields({ count: isNumber, bytes: isNumber, maxBodyBytes: isCount }) },
  cancel: { request: isCount, consumer: isCount },
  get: { request: isCount, maxBytes: isCount },
  resolve: { request: isCount, disposition: oneOf(DISPOSITIONS), ids, modification: optional(modification) },
  "give-back": { ids },
  ask: { request: isCount, question },
});

const fromLeader = byKind<FromLeader["kind"]>({
  attached: { lost: ids },
  handled: { sequence: isCount },
  enqueued: { sequence: isCount, rejected: ids },
  deliver: { consumer: isCount, ids, redelivered: isFlag, activeSinceMs: optional(isNumber) },
  answer: { request: isCount },
});

const head = byKind<(Packet | CallPacket)["kind"]>({
  raft: { group: isCount, message },
  leading: { group: isCount, epoch },
  propose: { group: isCount },
  attach: { group: isCount, epoch, claimed: ids },
  "to-leader": { group: isCount, said: toLeader },
  "from-leader": { group: isCount, said: fromLeader },
  call: { id: isCount, name: isText },
  return: { id: isCount, error: optional(isText) },
});

export function isWellShaped(value: unknown, blobs: readonly Buffer[]): value is Packet | CallPacket {
  if (!head(value)) return false;
  const packet = value as Packet | CallPacket;
  if (packet.kind === "raft") return blobs.length % 2 === 0;
  if (packet.kind === "propose") return blobs.every(isProposal);
  const carriesMessages = "said" in packet && (packet.said?.kind === "enqueue" || packet.said?.kind === "deliver");
  return !carriesMessages || blobs.length === 1;
}

/** A proposal that does not decode would, once committed, stop every node at every start. */
function isProposal(blob: Buffer): boolean {
  try {
    decodeCommand(decodeProposal(blob).command);
    return true;
  } catch {
    return false;
  }
}
