import type { Resource } from "../flow/alarms.ts";
import type { Link } from "./link.ts";

export const PING_PERIOD_MS = 250;
/** How long a grant lasts, from when the ping was sent. It must be shorter than `SILENCE_MS`. */
const LEASE_MS = 1500;
/** A peer that is silent for this long is down. */
export const SILENCE_MS = 1750;

/** What every ping, pong, status and goodbye says of its sender. */
export interface PeerStatus {
  readonly catalogVersion: number;
  /** The nodes that the sender takes for down, and so grants no lease to. */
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
  /** The number of its latest start that this node knows of. A link from an earlier start is refused. */
  boot = 0;
  link: Link | undefined;
  /** Whether `link` is the one that both sides keep if they dial each other at once. */
  isLinkPreferred = false;
  /** The latest that it has sent on `link`. Undefined while there is no link. */
  status: PeerStatus | undefined;
  /** The last catalog version that it reported. Unlike `status`, this is kept when the link ends. */
  catalogVersion = 0;
  /** Whether the listener has been told that it is down. */
  isKnownDown = false;
  /**
   * How long nothing has been heard from it. It rises by a period at each of this node's pings, so a stall of this node
   * does not make the peer look silent.
   */
  silentMs: number;
  /** It said goodbye, and so counts as down at once. It may have restarted since and linked with other nodes. */
  hasLeft = false;
  /** When its grant of a lease to this node ends, by this node's clock. It is 0 while there is no link. */
  grantedUntilMs = 0;
  roundTripMs = 0;
  /** The time in its latest ping that has had no pong yet, by its own clock. The pong returns it. */
  unansweredPingMs: number | undefined;
  /** Grants that do not count yet, because this node has not applied enough of the catalog. Oldest first. */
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

  /**
   * Counts the grants for which this node has applied as much of the catalog as the peer had. So a node with a lease
   * never routes by bindings that the others have already changed.
   */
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
