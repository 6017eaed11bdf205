import type { Timer } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import {
  type Address,
  formatAddress,
  type Network,
  type Server,
  type Socket,
  WrongSecret,
} from "../platform/network/network.ts";
import type { PeerAddress } from "../settings/values.ts";
import { checkHello, type Hello } from "./hello.ts";
import type { LinkContext } from "./link.ts";
import { Link } from "./link.ts";

const DIAL_PERIOD_MS = 200;
/**
 * Of two nodes, the one whose name sorts later dials only once in this many periods, so that they seldom dial at once.
 */
const PERIODS_PER_DEFERRED_DIAL = 5;
const HELLO_TIMEOUT_MS = 2000;
/** Nodes that start together find each other's ports closed at first, which is no fault. */
const START_GRACE_MS = 10_000;
const REPEAT_REPORT_AFTER_MS = 60_000;
const WRONG_SECRET = "wrong secret: its WEIR_CLUSTER_SECRET differs from this node's";

/** Tells the connector whom to dial and what to say, and takes the links that it makes. */
export interface ConnectorOwner {
  hello(): Hello;
  /** The nodes to dial: those that this node should have a link to, and has none. */
  missing(): PeerAddress[];
  /** Takes a link whose hellos match, and returns whether it keeps it. `ours` is the hello that this node sent. */
  met(link: Link, ours: Hello, theirs: Hello, isDialled: boolean): boolean;
}

export interface ConnectorOptions extends LinkContext {
  readonly network: Network;
  readonly logger: Logger;
  readonly name: string;
  /** Those that are valid now. The first is the one to prefer. */
  readonly secrets: () => readonly string[];
}

/** Makes the links to other nodes. It listens, dials those that are missing, exchanges hellos and checks them. */
export class Connector {
  readonly #options: ConnectorOptions;
  readonly #owner: ConnectorOwner;
  readonly #dialling = new Set<string>();
  readonly #greeting = new Set<Link>();
  readonly #lastReportMs = new Map<string, number>();
  #server: Server | undefined;
  #timer: Timer | undefined;
  #round = 0;
  #openedAtMs = 0;

  constructor(options: ConnectorOptions, owner: ConnectorOwner) {
    this.#options = options;
    this.#owner = owner;
  }

  async open(address: Address): Promise<void> {
    const { network, clock, secrets } = this.#options;
    this.#server = await network.listenSecure(
      address,
      secrets,
      (socket) => this.#greet(socket, undefined),
      (host) => this.#refuse(host, WRONG_SECRET),
    );
    this.#openedAtMs = clock.nowMs();
    this.#timer = clock.every(DIAL_PERIOD_MS, () => this.#dialMissing());
    this.#dialMissing();
  }

  close(): void {
    this.#timer?.cancel();
    this.#server?.close();
    this.#server = undefined;
    for (const link of this.#greeting) link.close();
  }

  #dialMissing(): void {
    const defers = this.#round++ % PERIODS_PER_DEFERRED_DIAL !== 0 && this.#owner.hello().charter !== undefined;
    for (const peer of this.#owner.missing()) {
      if (!this.#dialling.has(peer.name) && !(defers && peer.name < this.#options.name)) void this.#dial(peer);
    }
  }

  async #dial(peer: PeerAddress): Promise<void> {
    this.#dialling.add(peer.name);
    const socket = await this.#connect({ host: peer.host, port: peer.port }).catch((error: Error) => {
      if (error instanceof WrongSecret) this.#refuse(formatAddress(peer), WRONG_SECRET);
      else this.#reportUnreachable(peer, error);
    });
    if (socket) this.#greet(socket, peer);
    else this.#dialling.delete(peer.name);
  }

  /** While the secret is being changed, the other node may know only the second. */
  #connect(address: Address): Promise<Socket> {
    const { network, secrets } = this.#options;
    const [first = "", second] = secrets();
    const connecting = network.connectSecure(address, first);
    if (second === undefined) return connecting;
    return connecting.catch((error: Error) =>
      error instanceof WrongSecret ? network.connectSecure(address, second) : Promise.reject(error),
    );
  }

  #greet(socket: Socket, dialled: PeerAddress | undefined): void {
    if (!this.#server) {
      socket.destroy();
      return;
    }
    const ours = this.#owner.hello();
    const timeout = this.#options.clock.after(HELLO_TIMEOUT_MS, () => link.close());
    const finish = (): void => {
      timeout.cancel();
      this.#greeting.delete(link);
      if (dialled) this.#dialling.delete(dialled.name);
    };
    const heard = (said: unknown): void => {
      const theirs = this.#checkHello(ours, said, dialled);
      if (typeof theirs === "string") this.#refuse(dialled ? formatAddress(dialled) : socket.remote.host, theirs);
      // Ended and not closed, so that our hello still arrives and the other side learns why.
      if (typeof theirs !== "string" && this.#owner.met(link, ours, theirs, dialled !== undefined)) finish();
      else link.end();
    };
    const link: Link = new Link(socket, this.#options, {
      urgent: heard,
      bulk: () => link.close(),
      drained: () => {},
      closed: finish,
    });
    this.#greeting.add(link);
    link.sendUrgent(ours);
  }

  #checkHello(ours: Hello, said: unknown, dialled: PeerAddress | undefined): Hello | string {
    const theirs = checkHello(ours, said);
    if (typeof theirs === "string" || !dialled || theirs.name === dialled.name) return theirs;
    return `the node at this address is called ${theirs.name}, and --peers says ${dialled.name}`;
  }

  #refuse(peer: string, reason: string): void {
    if (this.#isDueForReport(peer + reason)) this.#options.logger.error({ peer, reason }, "peer refused");
  }

  #reportUnreachable(peer: PeerAddress, { code, message: reason }: NodeJS.ErrnoException): void {
    if (code === "ECONNREFUSED" && this.#options.clock.nowMs() - this.#openedAtMs < START_GRACE_MS) return;
    if (!this.#server || !this.#isDueForReport(peer.name + reason)) return;
    this.#options.logger.warn({ peer: peer.name, address: formatAddress(peer), reason }, "peer cannot be reached");
  }

  /** Dials fail several times a second, so each cause is logged only once a minute. */
  #isDueForReport(cause: string): boolean {
    const nowMs = this.#options.clock.nowMs();
    for (const [old, atMs] of this.#lastReportMs) {
      if (nowMs - atMs > REPEAT_REPORT_AFTER_MS) this.#lastReportMs.delete(old);
    }
    if (this.#lastReportMs.has(cause)) return false;
    this.#lastReportMs.set(cause, nowMs);
    return true;
  }
}
