import { type Alarms, RESOURCES } from "../flow/alarms.ts";
import type { Clock, Timer } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import { Coalescer } from "../primitives/coalescer.ts";
import { holdsForMajority, isMajority } from "../primitives/majority.ts";
import { Signal } from "../primitives/signal.ts";
import type { Hello } from "./hello.ts";
import type { Link } from "./link.ts";
import { Peer, type PeerStatus, PING_PERIOD_MS, SILENCE_MS } from "./peer.ts";
import { byKind, isCount, isFlag, isNumber, isText, listOf, misshapen, oneOf } from "./shapes.ts";

/** What the catalog knows of the cluster. */
export interface Roster {
  /** The nodes whose grants count towards a lease. */
  readonly voters: readonly string[];
  /** All nodes, including those that are still joining. */
  readonly members: readonly string[];
  /** How much of the catalog this node has applied. */
  readonly catalogVersion: number;
}

export interface PeerListener {
  linked(peer: Peer, link: Link): void;
  unlinked(peer: Peer): void;
  received(peer: Peer, head: unknown, blobs: Buffer[]): void;
  drained(peer: Peer): void;
  down(peer: Peer): void;
  ticked(): void;
}

export interface PeersOptions {
  readonly self: string;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly alarms: Alarms;
}

/** A peer has fallen silent, has said goodbye, or has linked again after either. */
export type PeerPresence = "down" | "left" | "up";

type StatusPacket = PeerStatus &
  ({ readonly kind: "ping" | "pong"; readonly sentAtMs: number } | { readonly kind: "status" | "goodbye" });

const status = { catalogVersion: isCount, down: listOf(isText), alarms: listOf(oneOf(RESOURCES)), isLeaving: isFlag };
const timed = { ...status, sentAtMs: isNumber };
const isStatusPacket = byKind<StatusPacket["kind"]>({ ping: timed, pong: timed, status, goodbye: status });

/**
 * The node's failure detector, which all groups share, and its *lease*.
 *
 * Every node pings every other. A pong *grants* the sender of the ping a lease: the promise not to treat it as down for
 * a while. A node has a lease while it has such grants from a majority of the voters, itself included, and it routes
 * and delivers messages only then. A grant ends before its giver would declare the node down (see `peer.ts`), so a node
 * that is cut off has stopped serving by the time the others take over its work.
 */
export class Peers {
  readonly all = new Map<string, Peer>();
  /**
   * Rises whenever a peer grants a lease again after a gap. During the gap the others may have decided anything without
   * this node, so what was checked under an earlier number must be checked again.
   */
  leaseNumber = 0;
  isLeaving = false;
  readonly #options: PeersOptions;
  /** Both are set by `start`. Until then this node knows of no cluster, and has no lease. */
  #roster: Roster = { voters: [], members: [], catalogVersion: 0 };
  #listener: PeerListener | undefined;
  readonly #changed = new Signal();
  readonly #announceSoon: Coalescer;
  readonly #renewalListeners: (() => void)[] = [];
  readonly #presenceListeners: ((name: string, presence: PeerPresence) => void)[] = [];
  #timer: Timer | undefined;
  /**
   * The time since the start, counted in ping periods. Unlike the clock, it stands still while this process is stalled.
   */
  #runningMs = 0;
  #grantsLeases = false;

  constructor(options: PeersOptions) {
    this.#options = options;
    this.#announceSoon = Coalescer.untilLoopTurns(options.clock, () =>
      this.#broadcast({ kind: "status", ...this.#status() }),
    );
    options.alarms.onChange(() => this.#announceSoon.request());
  }

  get hasLease(): boolean {
    return this.hasLeaseFrom(this.#roster.voters);
  }

  onPresenceChanged(listener: (name: string, presence: PeerPresence) => void): void {
    this.#presenceListeners.push(listener);
  }

  /** `listener` is called whenever `leaseNumber` rises. */
  onLeaseRenewed(listener: () => void): void {
    this.#renewalListeners.push(listener);
  }

  start(roster: Roster, listener: PeerListener): void {
    this.#roster = roster;
    this.#listener = listener;
    this.#timer = this.#options.clock.every(PING_PERIOD_MS, () => this.#tick());
  }

  /**
   * Starts to reply to pings. Call it only once the catalog has caught up. A pong names this node's catalog version,
   * which the peer must reach before the grant counts, and after a restart that version is at first too low.
   */
  startGrantingLeases(): void {
    this.#grantsLeases = true;
    for (const peer of this.all.values()) this.#answerPing(peer);
  }

  /** Whether a majority of `voters` has granted this node a lease that has not ended yet. */
  hasLeaseFrom(voters: readonly string[]): boolean {
    const { self, clock } = this.#options;
    if (voters.length === 1 && voters[0] === self) return true;
    const nowMs = clock.nowMs();
    let grantCount = 0;
    for (const voter of voters) if (voter === self || (this.all.get(voter)?.grantedUntilMs ?? 0) > nowMs) grantCount++;
    return isMajority(grantCount, voters.length);
  }

  /**
   * Returns the peer, and starts to track it if it is new. This node may have granted it a lease just before a restart,
   * so its silence counts from this node's start.
   */
  of(member: string): Peer {
    const peer = this.all.get(member) ?? new Peer(member, this.#runningMs);
    this.all.set(member, peer);
    return peer;
  }

  isLinked(member: string): boolean {
    return member === this.#options.self || this.all.get(member)?.link !== undefined;
  }

  /** Whether the node is linked and not stopping, so that it can take over a group. */
  isStaying(member: string): boolean {
    return this.all.get(member)?.status?.isLeaving === false;
  }

  /**
   * Whether to stop waiting for an unlinked node. That is so if it surely has no lease, or if it has been silent for
   * twice the usual time: it may then have a lease from others, but cannot reach this node.
   */
  isGone(member: string): boolean {
    if (this.isLinked(member)) return false;
    return this.isOut(member) || this.of(member).silentMs >= 2 * SILENCE_MS;
  }

  /**
   * Whether the node surely has no lease, because a majority of the voters report it as down. Only the reports of
   * voters that have applied the catalog up to `catalogVersion` count.
   */
  isOut(member: string, catalogVersion: number = 0): boolean {
    const { self } = this.#options;
    const mayGrant = (voter: string): boolean => {
      if (voter === self || voter === member) return voter === member || !this.of(member).isDown;
      const { status } = this.of(voter);
      return !status || status.catalogVersion < catalogVersion || !status.down.includes(member);
    };
    // Exactly half would deny it a majority of today's voters, but it may still count by those before the last change.
    return holdsForMajority(this.#roster.voters, (voter) => !mayGrant(voter));
  }

  /**
   * Resolves when every node that has a lease has applied the catalog up to `version`. The wait for a node that does
   * not report is bounded, because by then its lease has ended.
   */
  async allApplied(version: number): Promise<void> {
    const { self } = this.#options;
    const hasIt = (member: string): boolean => member === self || this.of(member).catalogVersion >= version;
    // Until a majority has applied it, those who have only stored it go on renewing each other's leases.
    await this.#changed.until(() => holdsForMajority(this.#roster.voters, hasIt));
    await this.within(SILENCE_MS + PING_PERIOD_MS, () =>
      this.#roster.members.every((member) => hasIt(member) || this.isOut(member, version)),
    );
  }

  /**
   * Waits until `condition` holds, and returns whether it did within `timeoutMs`. It is tested at each ping and
   * whenever a peer's state changes. Unlike `primitives/time-limit.ts`, this does not count the time in which the
   * process was stalled, since the peers had no chance to be heard then.
   */
  async within(timeoutMs: number, condition: () => boolean): Promise<boolean> {
    const giveUpMs = this.#runningMs + timeoutMs;
    await this.#changed.until(() => condition() || this.#runningMs >= giveUpMs);
    return condition();
  }

  catalogAdvanced(): void {
    if (this.all.size === 0) return;
    this.#announceSoon.request();
    for (const peer of this.all.values()) this.#applyGrants(peer);
  }

  /**
   * Takes over a new link, and returns whether it is kept. If two nodes dial each other at once, both keep the link
   * that the node with the lower member id dialled.
   */
  adopt(link: Link, { member, name, boot }: Hello, isDialled: boolean): boolean {
    const peer = this.of(member);
    const isPreferred = isDialled === this.#options.self < member;
    if (boot < peer.boot || (peer.link && boot === peer.boot && peer.isLinkPreferred && !isPreferred)) return false;
    peer.link?.close();
    if (peer.isKnownDown) this.#reportPresence(peer, "up");
    Object.assign(peer, {
      name,
      boot,
      link,
      isLinkPreferred: isPreferred,
      silentMs: 0,
      hasLeft: false,
      isKnownDown: false,
    });
    link.listener = {
      urgent: (head) => (isStatusPacket(head) ? this.#hear(peer, head as StatusPacket) : link.close(misshapen())),
      bulk: (head, blobs) => this.#listener?.received(peer, head, blobs),
      drained: () => this.#listener?.drained(peer),
      closed: (fault) => this.#unlink(peer, fault),
    };
    this.#options.logger.info({ peer: name }, "peer linked");
    link.sendUrgent(this.#ping());
    this.#listener?.linked(peer, link);
    return true;
  }

  announceLeaving(): void {
    this.isLeaving = true;
    this.#announceSoon.request();
  }

  /**
   * Says goodbye, so that the others need not wait for this node's lease to end. Resolves when they have closed their
   * links, or after two ping periods.
   */
  async close(): Promise<void> {
    this.#broadcast({ kind: "goodbye", ...this.#status() });
    const links = (): Link[] => [...this.all.values()].flatMap(({ link }) => link ?? []);
    for (const link of links()) link.end();
    await this.within(2 * PING_PERIOD_MS, () => links().length === 0);
    for (const link of links()) link.close();
    this.#timer?.cancel();
  }

  #tick(): void {
    const { self } = this.#options;
    for (const member of this.#roster.members) if (member !== self) this.of(member);
    this.#runningMs += PING_PERIOD_MS;
    for (const peer of this.all.values()) {
      peer.silentMs = peer.link?.hasHeard ? 0 : peer.silentMs + PING_PERIOD_MS;
      if (peer.link) peer.link.hasHeard = false;
      if (peer.isDown && !peer.isKnownDown) this.#declareDown(peer);
    }
    this.#broadcast(this.#ping());
    this.#listener?.ticked();
    this.#changed.notify();
  }

  #hear(peer: Peer, packet: StatusPacket): void {
    const { alarms, clock } = this.#options;
    peer.status = packet;
    peer.catalogVersion = packet.catalogVersion;
    alarms.setAll(peer.name ?? "", packet.alarms);
    if (packet.kind === "ping") {
      peer.unansweredPingMs = packet.sentAtMs;
      this.#answerPing(peer);
    }
    if (packet.kind === "pong") {
      peer.recordPong(packet.sentAtMs, packet.catalogVersion, clock.nowMs());
      this.#applyGrants(peer);
    }
    if (packet.kind === "goodbye") {
      peer.hasLeft = true;
      this.#announceSoon.request();
      this.#declareDown(peer);
    }
    this.#changed.notify();
  }

  #answerPing(peer: Peer): void {
    if (!this.#grantsLeases || peer.unansweredPingMs === undefined) return;
    peer.link?.sendUrgent({ kind: "pong", sentAtMs: peer.unansweredPingMs, ...this.#status() });
    peer.unansweredPingMs = undefined;
  }

  #applyGrants(peer: Peer): void {
    const nowMs = this.#options.clock.nowMs();
    const hadLapsed = peer.grantedUntilMs <= nowMs;
    peer.applyGrants(this.#roster.catalogVersion);
    if (!hadLapsed || peer.grantedUntilMs <= nowMs) return;
    this.leaseNumber++;
    for (const listener of this.#renewalListeners) listener();
    this.#changed.notify();
  }

  #declareDown(peer: Peer): void {
    peer.isKnownDown = true;
    peer.link?.close();
    this.#reportPresence(peer, peer.hasLeft ? "left" : "down");
    this.#listener?.down(peer);
  }

  /** A peer has no name until it has linked once, and until then its absence is no news. */
  #reportPresence({ name }: Peer, presence: PeerPresence): void {
    if (name) for (const listener of this.#presenceListeners) listener(name, presence);
  }

  #unlink(peer: Peer, fault: Error | undefined): void {
    const { logger, alarms } = this.#options;
    if (fault) logger.error({ peer: peer.name, err: fault }, "peer sent what is no packet");
    else logger.info({ peer: peer.name }, "peer unlinked");
    // Bytes arrived since the last tick. They may have been a ping that got a grant, so the silence must not count
    // until the next tick.
    if (peer.link?.hasHeard) peer.silentMs = -PING_PERIOD_MS;
    peer.link = undefined;
    peer.status = undefined;
    peer.unansweredPingMs = undefined;
    peer.revokeGrants();
    alarms.setAll(peer.name ?? "", []);
    this.#listener?.unlinked(peer);
    this.#changed.notify();
  }

  #ping(): StatusPacket {
    return { kind: "ping", sentAtMs: this.#options.clock.nowMs(), ...this.#status() };
  }

  #status(): PeerStatus {
    const { alarms } = this.#options;
    const down = [...this.all.values()].filter((peer) => peer.isDown).map((peer) => peer.member);
    return { catalogVersion: this.#roster.catalogVersion, down, alarms: alarms.raisedOn(), isLeaving: this.isLeaving };
  }

  #broadcast(packet: StatusPacket): void {
    for (const { link } of this.all.values()) link?.sendUrgent(packet);
  }
}
