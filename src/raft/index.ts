export type { CommandEntry, Entry, MembershipEntry, NoopEntry, SnapshotPoint } from "./entry.ts";
export type { MemberId, Membership, MembershipChange, MembershipRefusal } from "./membership.ts";
export { BLANK_MEMBERSHIP, isMember, isVoter } from "./membership.ts";
export type { Message } from "./message.ts";
export type { Limits, RaftOptions } from "./options.ts";
export { Raft } from "./raft.ts";
export type { HardState, Ready } from "./ready.ts";
export type { Role } from "./roles.ts";
