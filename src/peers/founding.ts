import { createHash } from "node:crypto";
import type { Clock, Timer } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import type { PeerAddress } from "../settings/values.ts";
import type { Charter, Hello } from "./hello.ts";

const FIRST_REPORT_MS = 1000;
const REPORT_PERIOD_MS = 10_000;

type BlankNode = Pick<Hello, "name" | "member" | "release">;

/**
 * The id is a hash of the founders' member ids, so each founder computes the same charter without asking the others.
 */
export function charterOf(founders: Charter["founders"]): Charter {
  const ids = founders.map(({ member }) => member).sort();
  return { id: createHash("sha256").update(ids.join()).digest("hex").slice(0, 16), founders };
}

/**
 * Finds the cluster of a blank node. If all nodes of its `--peers` list are blank, they found a new cluster together.
 * Otherwise it waits until an operator has added its member id to the existing one. So a node whose disk was wiped, and
 * which has forgotten its votes, never votes again merely because it has its old name.
 */
export class Founding {
  readonly charter: Promise<Charter>;
  readonly #peers: readonly PeerAddress[];
  readonly #self: BlankNode;
  readonly #logger: Logger;
  readonly #blanks = new Map<string, BlankNode>();
  #resolve: (charter: Charter) => void = () => {};
  #timer: Timer;
  #cluster: Hello | undefined;

  constructor(peers: readonly PeerAddress[], self: BlankNode, clock: Clock, logger: Logger) {
    this.#peers = peers;
    this.#self = self;
    this.#logger = logger;
    this.charter = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.#timer = clock.after(FIRST_REPORT_MS, () => {
      this.#report();
      this.#timer = clock.every(REPORT_PERIOD_MS, () => this.#report());
    });
    this.#foundWith(self);
  }

  /**
   * Takes another node's hello. Only a node that this one dialled counts as a founder, because only then is it known to
   * be at the address that the list gives for its name.
   */
  heard(theirs: Hello, isDialled: boolean): void {
    if (!theirs.charter) {
      if (isDialled && !this.#cluster) this.#foundWith(theirs);
      return;
    }
    const isNews = !this.#cluster;
    this.#cluster = theirs;
    if ([...theirs.charter.founders, ...theirs.nodes].some(({ member }) => member === this.#self.member)) {
      this.#settle(theirs.charter);
    } else if (isNews) {
      this.#report();
    }
  }

  stop(): void {
    this.#timer.cancel();
  }

  #foundWith(node: BlankNode): void {
    this.#blanks.set(node.name, node);
    const founders = this.#peers.flatMap(({ name, host, port }) => {
      const blank = this.#blanks.get(name);
      return blank
        ? [{ member: blank.member, name, address: { host, port }, featureLevel: blank.release.featureLevel }]
        : [];
    });
    if (founders.length === this.#peers.length) this.#settle(charterOf(founders));
  }

  #settle(charter: Charter): void {
    this.stop();
    this.#resolve(charter);
  }

  #report(): void {
    const { name } = this.#self;
    if (!this.#cluster) {
      const waitingFor = this.#peers.map((peer) => peer.name).filter((other) => !this.#blanks.has(other));
      this.#logger.warn({ waitingFor }, "waiting for the other founders of the cluster");
      return;
    }
    const verb = this.#cluster.nodes.some((node) => node.name === name) ? "replace" : "add";
    this.#logger.warn(
      { run: `weir cluster ${verb} ${name}` },
      "this node is blank, and waits for the cluster to take it in",
    );
  }
}
