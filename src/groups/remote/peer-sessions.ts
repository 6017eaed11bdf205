import { Calls } from "../../peers/calls.ts";
import type { Peers } from "../../peers/peers.ts";
import type { MemberId } from "../../raft/membership.ts";
import type { Message } from "../../raft/message.ts";
import { CATALOG_GROUP } from "../catalog/catalog-replica.ts";
import type { Group, RaftTransport } from "../host/group.ts";
import type { Payload } from "../host/group-records.ts";
import type { LeaderEpoch } from "../host/machine.ts";
import type { PeerSession } from "./peer-session.ts";

/** This node's session with each node that it has a link to, and so the way out for whatever its groups send. */
export class PeerSessions implements RaftTransport {
  readonly byMember = new Map<MemberId, PeerSession>();
  readonly calls: Calls;
  readonly #peers: Peers;

  constructor(self: MemberId, peers: Peers) {
    this.#peers = peers;
    this.calls = new Calls(self, (member) => this.byMember.get(member)?.link);
  }

  send(group: Group, message: Message<Payload>): void {
    this.byMember.get(message.to)?.raftLink.send(group, message);
  }

  sendSnapshot(group: Group, member: MemberId): void {
    this.byMember.get(member)?.snapshotsOut.send(group);
  }

  isDown(member: MemberId): boolean {
    return this.#peers.of(member).isDown;
  }

  /** Tells every node that this one leads a group. */
  announce(group: number, epoch: LeaderEpoch): void {
    for (const session of this.byMember.values()) session.send({ kind: "leading", group, epoch });
  }

  /** Sends proposals to the catalog's leader. */
  forward(leader: MemberId, proposals: readonly Buffer[]): void {
    this.byMember.get(leader)?.send({ kind: "propose", group: CATALOG_GROUP }, proposals);
  }

  /** This node no longer leads the queue. */
  dismissAttachments(queue: number): void {
    for (const session of this.byMember.values()) session.dismiss(queue);
  }
}
