import type { Alarms } from "../../flow/alarms.ts";
import type { Calls } from "../../peers/calls.ts";
import type { Link } from "../../peers/link.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { QueueLeader } from "../../queue/leader/leader.ts";
import type { Sender } from "../../queue/state/senders.ts";
import type { Attacher } from "../client/queue-client.ts";
import type { HostContext } from "../host/context.ts";
import type { LeaderEpoch } from "../host/machine.ts";
import { SnapshotReceiver } from "../host/snapshot-receiver.ts";
import { SnapshotSender } from "../host/snapshot-sender.ts";
import type { FromLeader, Packet } from "./protocol.ts";
import { RaftLink } from "./raft-link.ts";
import { RemoteAttachment } from "./remote-attachment.ts";
import { RemoteLeader } from "./remote-leader.ts";
import type { WindowPool } from "./window.ts";

/** All that this node's groups have under way with another node over one link. It ends with that link. */
export class PeerSession implements Sender {
  readonly member: string;
  readonly boot: number;
  readonly link: Link;
  readonly raftLink: RaftLink;
  readonly snapshotsOut: SnapshotSender;
  readonly snapshotsIn: SnapshotReceiver;
  /** The other node's attachments to the queues that are led here, by queue. */
  readonly attachments = new Map<number, RemoteAttachment>();
  /** Packets about queues that the catalog here does not have yet. */
  early: { readonly packet: Packet; readonly blobs: readonly Buffer[] }[] = [];
  readonly #windows: WindowPool;
  #starved = new Set<() => void>();

  constructor(
    { member, boot }: Sender,
    link: Link,
    calls: Calls,
    context: HostContext & { readonly alarms: Alarms },
    windows: WindowPool,
  ) {
    this.member = member;
    this.boot = boot;
    this.link = link;
    this.#windows = windows;
    this.raftLink = new RaftLink(link, context);
    this.snapshotsOut = new SnapshotSender(member, calls, context);
    this.snapshotsIn = new SnapshotReceiver(member, context, context.alarms);
  }

  send(packet: Packet, blobs?: readonly Buffer[]): void {
    this.link.send(packet, blobs);
  }

  /** The way to attach to a queue that the other node leads. */
  attacherFor(group: number, epoch: LeaderEpoch): Attacher {
    return (claimed, lost) => {
      this.send({ kind: "attach", group, epoch, claimed: claimed.toJSON() });
      return new RemoteLeader(
        (said, blobs) => this.send({ kind: "to-leader", group, said }, blobs),
        this.#windows,
        claimed,
        lost,
      );
    };
  }

  /** Attaches the other node to a queue that is led here. */
  admit(group: number, leader: QueueLeader, claimed: IdRanges): void {
    const sender = { member: this.member, boot: this.boot };
    const { attachment, lost } = leader.attach(sender, claimed);
    const send = (said: FromLeader, blobs?: readonly Buffer[]): void =>
      this.send({ kind: "from-leader", group, said }, blobs);
    this.attachments.set(group, new RemoteAttachment(attachment, sender, { send, admits: this.#admits }));
    send({ kind: "attached", lost: lost.toJSON() });
  }

  dismiss(group: number): void {
    this.attachments.get(group)?.end();
    this.attachments.delete(group);
  }

  /**
   * The link has room again. Appends go before deliveries: the budget bounds them, and deliveries wait for their
   * commits anyway.
   */
  drained(): void {
    this.raftLink.pump();
    const starved = this.#starved;
    this.#starved = new Set();
    for (const wake of starved) wake();
  }

  close(): void {
    for (const group of this.attachments.keys()) this.dismiss(group);
    this.snapshotsOut.close();
    this.snapshotsIn.close();
  }

  readonly #admits = (wake: () => void): boolean => {
    if (!this.link.hasRoom) this.#starved.add(wake);
    return this.link.hasRoom;
  };
}
