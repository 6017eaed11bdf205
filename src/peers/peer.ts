import type { Resource } from "../flow/alarms.ts";
import type { Link } from "./link.ts";

export const PING_PERIOD_MS = 250;
/** From the sending of a ping. It ends before the silence is long enough for anyone to act on. */
const LEASE_MS = 1500;
/** A peer that is silent for this long is down. */
export const SILENCE_MS = 1750;

/** What every urgent packet says of its sender. */
export interface PeerStatus {
  readonly catalogVersion: number;
  /** Those it has not heard for so long that it backs no lease of theirs. */
  readonly down: readonly string[];
  readonly alarms: readonly Resource[];
  /** It is stopping, and wants no leadership. */
  readonly isLeaving: boolean;
}

interface LeaseGrant {
  readonly untilMs: number;
  readonly catalogVersion: number;
}

/** Another node, as this one sees it. */
export class Peer {
  readonly member: string;
  name: string | undefined;
  boot = 0;
  link: Link | undefined;
  /** Whether the link was dialled by the side that wins when two cross. */
  isLinkPreferred = false;
  status: PeerStatus | undefined;
  /** The last that it told of. Unlike its status, this outlasts the link. */
  catalogVersion = 0;
  /** Whether the groups have been told. */
  isKnownDown = false;
  /** Counted in pings, which a stall of our own does not add to. */
  silentMs: number;
  /** It said goodbye, so it is down without any waiting. It may since have come back to others. */
  hasLeft = false;
  /** Until when it backs our lease. */
  grantedUntilMs = 0;
  roundTripMs = 0;
  /** When it sent the ping that we owe an answer to, by its own clock. */
  unansweredPingMs: number | undefined;
  #grants: LeaseGrant[] = [];

  constructor(member: string, silentMs: number) {
    this.member = member;
    this.silentMs = silentMs;
  }

  get isDown(): boolean {
    return this.hasLeft || this.silentMs >= SILENCE_MS;
  }

  recordPong(pingSentAtMs: number, catalogVersion: number, nowMs: number): void {
    this.roundTripMs = nowMs - pingSentAtMs;
    this.#grants = this.#grants.filter(({ untilMs }) => untilMs > nowMs);
    this.#grants.push({ untilMs: pingSentAtMs + LEASE_MS, catalogVersion });
  }

  /** An answer counts once we have applied all of the catalog that the peer had, so no lease covers a stale route. */
  applyGrants(catalogVersion: number): void {
    while (this.#grants[0] && this.#grants[0].catalogVersion <= catalogVersion) {
      this.grantedUntilMs = this.#grants[0].untilMs;
      this.#grants.shift();
    }
  }

  revokeGrants(): void {
    this.#grants = [];
    this.grantedUntilMs = 0;
  }
}
