import { z } from "zod";
import { formatAddress } from "../platform/network/network.ts";
import type { PeerAddress } from "../settings/values.ts";

/**
 * Nodes with different versions do not link, so raising this rules out a rolling upgrade. To add a kind of packet, give
 * it a feature level instead.
 */
export const PROTOCOL_VERSION = 2;

const address = z.object({ host: z.string(), port: z.number() });
const founder = z.object({
  member: z.string(),
  name: z.string(),
  address: address.optional(),
  featureLevel: z.number().optional(),
});

/**
 * A cluster's *charter* is its id and the list of the nodes that founded it. It never changes, every member stores it,
 * and nodes with different charters refuse each other. A node that has none yet is *blank*.
 */
const charter = z.object({ id: z.string(), founders: founder.array() });
export type Charter = z.infer<typeof charter>;

const hello = z.object({
  version: z.literal(PROTOCOL_VERSION),
  name: z.string(),
  /** The random id of its data directory. */
  member: z.string(),
  /** How often it has started. */
  boot: z.number(),
  release: z.object({ version: z.string(), featureLevel: z.number() }),
  /** The feature level of its cluster, as far as it knows. */
  clusterLevel: z.number(),
  address,
  /** Its `--peers`. */
  list: z.string(),
  /** A blank node has none. */
  charter: charter.optional(),
  /** The nodes of its cluster, and whether it has a link to each. */
  nodes: z.object({ member: z.string(), name: z.string(), isLinked: z.boolean() }).array(),
  /** The member ids that were removed from its cluster, and may not return. */
  forgets: z.string().array(),
});

/** What each side of a new link says first. */
export type Hello = z.infer<typeof hello>;

export function formatList(peers: readonly PeerAddress[]): string {
  return peers.map((peer) => `${peer.name}=${formatAddress(peer)}`).join(",");
}

/** Returns the other node's hello, or the reason why the two nodes must not link. Both sides decide alike. */
export function checkHello(ours: Hello, said: unknown): Hello | string {
  const theirs = hello.safeParse(said).data;
  if (!theirs) {
    const version = z.object({ version: z.number() }).safeParse(said).data?.version ?? "unknown";
    const remedy = "run the same release on every node; until then only the side with a majority serves";
    return `it speaks version ${version} of the peer protocol, and this node version ${PROTOCOL_VERSION}: ${remedy}`;
  }
  const { name } = theirs;
  if (name === ours.name || isNameTaken(theirs, ours)) return `duplicate name: another running node is called ${name}`;
  if (isNameTaken(ours, theirs)) return `duplicate name: another running node is called ${ours.name}`;
  if (theirs.member === ours.member) return `${name} runs on a copy of this node's data directory`;
  if (ours.charter && theirs.charter && ours.charter.id !== theirs.charter.id) {
    return `${name} belongs to another cluster (${theirs.charter.id}; this one is ${ours.charter.id})`;
  }
  if (!ours.charter && !theirs.charter && ours.list !== theirs.list) {
    return `the --peers lists differ: ${name} has ${theirs.list}, and this node ${ours.list}`;
  }
  if (ours.forgets.includes(theirs.member)) {
    return `${name} was forgotten: it can return only with a blank data directory`;
  }
  if (theirs.forgets.includes(ours.member)) {
    return "this node was forgotten: it can return only with a blank data directory";
  }
  return levelFault(theirs, ours) ?? levelFault(ours, theirs) ?? theirs;
}

function levelFault({ name, release }: Hello, { clusterLevel }: Hello): string | undefined {
  if (release.featureLevel >= clusterLevel) return undefined;
  const runs = `Weir ${release.version} with feature level ${release.featureLevel}`;
  return `${name} is too old: it runs ${runs}, and the cluster is at level ${clusterLevel}: upgrade ${name}`;
}

/** Whether `other` is linked to a different node that has this one's name. */
function isNameTaken({ name, member }: Hello, other: Hello): boolean {
  return other.nodes.some((node) => node.isLinked && node.name === name && node.member !== member);
}
