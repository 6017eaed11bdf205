import type { Catalog } from "../../catalog/catalog.ts";
import type { Release } from "../../catalog/features/levels.ts";
import type { NodeRecord } from "../../catalog/records.ts";
import { Connector, type ConnectorOwner } from "../../peers/connector.ts";
import { charterOf, Founding } from "../../peers/founding.ts";
import { type Charter, formatList, type Hello, PROTOCOL_VERSION } from "../../peers/hello.ts";
import type { Link } from "../../peers/link.ts";
import type { Peers } from "../../peers/peers.ts";
import type { ChunkPool } from "../../platform/chunk-pool.ts";
import type { Clock } from "../../platform/clock.ts";
import type { Logger } from "../../platform/logger.ts";
import { type Address, isWildcard, type Network } from "../../platform/network/network.ts";
import type { Settings } from "../../settings/schema.ts";
import type { PeerAddress } from "../../settings/values.ts";
import type { Identity } from "./identity.ts";

/** A blank node calls several times a second, so one that has not for this long is gone. */
const WAITING_NODE_EXPIRY_MS = 5000;

export interface AdmissionOptions {
  readonly settings: Settings;
  readonly release: Release;
  readonly clock: Clock;
  readonly chunks: ChunkPool;
  readonly logger: Logger;
  readonly network: Network;
  readonly identity: Identity;
  readonly peers: Peers;
  catalog(): Catalog;
}

/** Decides whom this node links with: the nodes of its own cluster, once it has one. */
export class Admission implements ConnectorOwner {
  /** This node, as its settings have it. */
  readonly own: NodeRecord;
  readonly #options: AdmissionOptions;
  readonly #list: readonly PeerAddress[];
  readonly #waitingNodes = new Map<string, { readonly node: NodeRecord; readonly heardAtMs: number }>();
  #secrets: readonly string[] = [];
  #connector: Connector | undefined;
  #founding: Founding | undefined;
  #charter: Charter | undefined;

  constructor(options: AdmissionOptions) {
    const { settings, identity } = options;
    const { node_name: name, peers = [] } = settings;
    const listed = peers.find((peer) => peer.name === name);
    this.#options = options;
    this.#list = peers;
    this.takeSecretsFrom(settings);
    this.own = {
      member: identity.member,
      name,
      ...options.release,
      ...(listed && { address: { host: listed.host, port: listed.port } }),
    };
  }

  /** The cluster's nodes: those in the catalog, or the founders while the catalog is still empty. */
  get nodes(): readonly NodeRecord[] {
    const { nodes } = this.#options.catalog();
    return nodes.size > 0 ? [...nodes.values()] : (this.#charter?.founders ?? []);
  }

  /** The blank nodes that wait to be taken in. */
  get waitingNodes(): NodeRecord[] {
    const nowMs = this.#options.clock.nowMs();
    for (const [name, { node, heardAtMs }] of this.#waitingNodes) {
      const isTakenIn = this.#options.catalog().nodes.has(node.member);
      if (isTakenIn || nowMs - heardAtMs > WAITING_NODE_EXPIRY_MS) this.#waitingNodes.delete(name);
    }
    return [...this.#waitingNodes.values()].map(({ node }) => node);
  }

  /** Starts to call and accept other nodes, and resolves to the charter of this node's cluster once that is known. */
  async open(): Promise<Charter> {
    const { settings, identity, network, clock, logger, release } = this.#options;
    const { address, name } = this.own;
    this.#charter = identity.charter;
    if (!address) return identity.charter ?? charterOf([this.own]);
    if (!identity.charter) this.#founding = new Founding(this.#list, { ...this.own, release }, clock, logger);
    this.#connector = new Connector(
      { network, clock, chunks: this.#options.chunks, logger, name, secrets: () => this.#secrets },
      this,
    );
    await this.#connector.open(isWildcard(settings.host) ? { ...address, host: settings.host } : address);
    return identity.charter ?? (this.#founding as Founding).charter;
  }

  /** For the links that are made from now on. Returns whether they differ from those that it had. */
  takeSecretsFrom({ cluster_secret: secret = "", cluster_secret_secondary: secondary }: Settings): boolean {
    const [before, after] = [this.#secrets, secondary ? [secret, secondary] : [secret]];
    this.#secrets = after;
    return before[0] !== after[0] || before[1] !== after[1];
  }

  /** The charter is durable, so this node may now act as a member. */
  enter(charter: Charter): void {
    this.#charter = charter;
    this.#founding = undefined;
  }

  close(): void {
    this.#founding?.stop();
    this.#connector?.close();
  }

  hello(): Hello {
    const { identity, peers, catalog, release } = this.#options;
    return {
      version: PROTOCOL_VERSION,
      name: this.own.name,
      member: identity.member,
      boot: identity.boot,
      release,
      clusterLevel: catalog().featureLevel,
      address: this.own.address as Address,
      list: formatList(this.#list),
      charter: this.#charter,
      nodes: this.nodes.map(({ member, name }) => ({ member, name, isLinked: peers.isLinked(member) })),
      forgets: [...catalog().forgotten],
    };
  }

  /**
   * The nodes to call, since they have no link. An address in this node's settings comes before that in the catalog, so
   * that a whole cluster can move to new addresses.
   */
  missing(): PeerAddress[] {
    const { peers, catalog } = this.#options;
    const { nodes } = this;
    const isJoining = !catalog().nodes.has(this.own.member);
    const names = new Set([...nodes, ...(isJoining ? this.#list : [])].map(({ name }) => name));
    const linked = [this.own.name, ...[...peers.all.values()].map(({ link, name }) => link && name)];
    return [...names].flatMap((name) => {
      const address =
        this.#list.find((peer) => peer.name === name) ?? nodes.find((node) => node.name === name)?.address;
      return address && !linked.includes(name) ? [{ ...address, name }] : [];
    });
  }

  met(link: Link, ours: Hello, theirs: Hello, isDialled: boolean): boolean {
    const { name, member, address, release } = theirs;
    if (ours.charter && theirs.charter) return this.#options.peers.adopt(link, theirs, isDialled);
    this.#founding?.heard(theirs, isDialled);
    if (ours.charter && !this.nodes.some((node) => node.member === member)) {
      this.#waitingNodes.set(name, {
        node: { member, name, address, ...release },
        heardAtMs: this.#options.clock.nowMs(),
      });
    }
    return false;
  }
}
