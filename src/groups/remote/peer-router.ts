import type { Alarms } from "../../flow/alarms.ts";
import type { Pools } from "../../flow/pools/pools.ts";
import type { Calls } from "../../peers/calls.ts";
import type { Link } from "../../peers/link.ts";
import type { Peer } from "../../peers/peer.ts";
import type { PeerListener } from "../../peers/peers.ts";
import { misshapen } from "../../peers/shapes.ts";
import { SHARED_ABOVE_BYTES } from "../../platform/chunk-pool.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { SlicedLoops } from "../../primitives/scheduling/sliced-loops.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { MemberId } from "../../raft/membership.ts";
import type { Message } from "../../raft/message.ts";
import { CATALOG_GROUP, type CatalogReplica } from "../catalog/catalog-replica.ts";
import type { HostContext } from "../host/context.ts";
import type { Group } from "../host/group.ts";
import type { Payload } from "../host/group-records.ts";
import type { LeaderEpoch } from "../host/machine.ts";
import { SNAPSHOT_STEP } from "../host/snapshot-receiver.ts";
import type { GroupReconciler } from "../membership/group-reconciler.ts";
import type { QueueRegistry } from "../queue-registry.ts";
import { PeerSession } from "./peer-session.ts";
import type { PeerSessions } from "./peer-sessions.ts";
import type { Attach, Packet, RaftPacket } from "./protocol.ts";
import { isWellShaped } from "./protocol-shapes.ts";
import { withEntries } from "./raft-link.ts";
import { RemoteLeader } from "./remote-leader.ts";
import { WindowPool } from "./window.ts";

/**
 * A packet is *early* if it is about a queue that this node's catalog does not have yet. Past this many, early Raft
 * messages are dropped. Of the other kinds there is only one for each queue and leader epoch.
 */
const MAX_EARLY_PACKETS = 50_000;

/** The parts of a node that packets go to. */
export interface RouterParts extends HostContext {
  readonly alarms: Alarms;
  readonly pools: Pools;
  readonly sessions: PeerSessions;
  readonly catalogReplica: CatalogReplica;
  readonly queues: QueueRegistry;
  readonly reconciler: GroupReconciler;
}

/** Hands each packet that comes from another node to its group, and tells the groups when a link begins or ends. */
export class PeerRouter implements PeerListener {
  readonly #parts: RouterParts;
  readonly #sessions: Map<MemberId, PeerSession>;
  readonly #calls: Calls;
  readonly #windows: WindowPool;
  readonly #loops: SlicedLoops;
  #lastQueueId = 0;

  constructor(parts: RouterParts) {
    this.#parts = parts;
    this.#sessions = parts.sessions.byMember;
    this.#calls = parts.sessions.calls;
    this.#windows = new WindowPool(parts.clock, parts.pools);
    this.#loops = new SlicedLoops(parts.clock);
    this.#calls.serve(
      SNAPSHOT_STEP,
      (step, from, blobs) => this.#sessions.get(from)?.snapshotsIn.take(step, blobs, this.#group(step.group)) ?? false,
    );
  }

  /** There may be new queues, and packets that were waiting for them. */
  queuesAdded(): void {
    if (this.#lastQueueId === this.#parts.queues.lastId) return;
    this.#lastQueueId = this.#parts.queues.lastId;
    for (const session of this.#sessions.values()) {
      const { early } = session;
      if (!early.some(({ packet }) => packet.group <= this.#parts.queues.lastId)) continue;
      session.early = [];
      session.link.putBack(early.map(({ packet, blobs }) => this.#route.bind(this, session, packet, blobs)));
    }
  }

  linked(peer: Peer, link: Link): void {
    const { catalogReplica, queues } = this.#parts;
    const session = new PeerSession(peer, link, this.#calls, this.#parts, this.#windows);
    const announce = (group: number, epoch: LeaderEpoch | undefined): void =>
      epoch && session.send({ kind: "leading", group, epoch });
    this.#sessions.set(peer.member, session);
    announce(CATALOG_GROUP, catalogReplica.group.epoch);
    this.#loops.add(queues.replicas.values(), ({ record, epoch }) => announce(record.id, epoch));
    this.#tellGroups((group) => group.linkChanged(peer.member, true));
  }

  unlinked({ member }: Peer): void {
    this.#sessions.get(member)?.close();
    this.#sessions.delete(member);
    this.#calls.unlinked(member);
    this.#parts.queues.unlinked(member);
    this.#tellGroups((group) => group.linkChanged(member, false));
  }

  down({ member }: Peer): void {
    this.#parts.queues.down(member);
    this.#tellGroups((group) => group.memberDown(member));
    this.#parts.reconciler.reconcile();
  }

  received({ member }: Peer, packet: unknown, blobs: Buffer[]): void {
    const session = this.#sessions.get(member) as PeerSession;
    if (!isWellShaped(packet, blobs)) {
      session.link.close(misshapen());
    } else if (packet.kind === "call" || packet.kind === "return") {
      this.#calls.received(member, session.link, packet, blobs);
    } else {
      this.#route(session, packet as Packet, blobs);
    }
  }

  drained({ member }: Peer): void {
    this.#sessions.get(member)?.drained();
  }

  ticked(): void {
    this.#parts.reconciler.reconcile();
  }

  #route(session: PeerSession, packet: Packet, blobs: readonly Buffer[]): void {
    const { catalogReplica, queues } = this.#parts;
    const { group } = packet;
    const { member, boot } = session;
    if (group > queues.lastId) {
      if (packet.kind !== "raft" || session.early.length < MAX_EARLY_PACKETS) session.early.push({ packet, blobs });
      return;
    }
    switch (packet.kind) {
      case "raft":
        this.#step(session, group, packet, blobs);
        break;
      case "leading": {
        const { epoch } = packet;
        if (group === CATALOG_GROUP) catalogReplica.ledBy(member, epoch);
        else queues.ledElsewhere(group, { member, boot, epoch }, session.attacherFor(group, epoch));
        break;
      }
      case "propose":
        catalogReplica.take(blobs);
        break;
      case "attach":
        this.#attach(session, group, packet);
        break;
      case "to-leader":
        session.attachments.get(group)?.receive(packet.said, blobs);
        break;
      case "from-leader": {
        const client = queues.clients.get(group);
        if (client?.leaderMember === member && client.leader instanceof RemoteLeader) {
          client.leader.receive(packet.said, blobs);
        }
        break;
      }
    }
  }

  #step({ link }: PeerSession, id: number, { message }: RaftPacket, blobs: readonly Buffer[]): void {
    // Entries are dropped while the disk is far behind, and the leader sends them again. The bound on each group's
    // entries in flight would not be enough with many groups.
    if (blobs.length > 0 && this.#parts.log.isFarBehind) return;
    let whole: Message<Payload>;
    try {
      whole = withEntries(message, blobs);
    } catch (cause) {
      link.close(misshapen(cause));
      return;
    }
    const group = this.#group(id);
    const large = blobs.find(({ length }) => length > SHARED_ABOVE_BYTES);
    group?.step(whole);
    if (!large) return;
    // Once the log has taken the body, the packet's memory can serve for another.
    group?.drain();
    this.#parts.log.chunks.giveBackAround(large);
  }

  #attach(session: PeerSession, id: number, { epoch, claimed }: Attach): void {
    const replica = this.#parts.queues.replicas.get(id);
    session.dismiss(id);
    if (!replica?.leader || replica.epoch?.term !== epoch.term || replica.epoch.number !== epoch.number) return;
    session.admit(id, replica.leader, new IdRanges(claimed));
  }

  #group(id: number): Group | undefined {
    const { catalogReplica, queues } = this.#parts;
    return id === CATALOG_GROUP ? catalogReplica.group : queues.replicas.get(id)?.group;
  }

  /**
   * Tells the replicated groups, in slices. Raft is safe however late it hears of a link, and each group hears in
   * order.
   */
  #tellGroups(tell: (group: Group) => void): void {
    const { catalogReplica, queues } = this.#parts;
    tell(catalogReplica.group);
    this.#loops.add(queues.replicas.values(), ({ record, group }) => {
      if (group && behaviourOf(record).isReplicated) tell(group);
    });
  }
}
