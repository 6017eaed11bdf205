// What the catalog's group stores around the catalog's own commands and snapshots.
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import type { MemberId } from "../../raft/membership.ts";

/** The last proposal of a node that has been applied. A node numbers its proposals from 1 each time that it starts. */
export interface ProposerPosition {
  readonly boot: number;
  readonly sequence: number;
}

export interface Proposal extends ProposerPosition {
  readonly member: MemberId;
  readonly command: Buffer;
}

export interface CatalogImage {
  readonly progress: Map<MemberId, ProposerPosition>;
  readonly catalog: Buffer;
}

export function encodeProposal({ member, boot, sequence, command }: Proposal): Buffer {
  return new Encoder().text(member).integer(boot).integer(sequence).bytes(command).finish();
}

export function decodeProposal(bytes: Buffer): Proposal {
  const input = new Decoder(bytes);
  return { member: input.text(), boot: input.integer(), sequence: input.integer(), command: input.bytes() };
}

/** How many of a node's proposals lie between the two. Only 0 may be applied. Below 0, `next` is a repeat. */
export function skippedBetween(last: ProposerPosition | undefined, next: ProposerPosition): number {
  if (!last || next.boot > last.boot) return next.sequence - 1;
  return next.boot < last.boot ? -1 : next.sequence - last.sequence - 1;
}

export function encodeCatalogImage({ progress, catalog }: CatalogImage): Buffer {
  const out = new Encoder();
  out.list([...progress], ([member, { boot, sequence }]) => out.text(member).integer(boot).integer(sequence));
  return out.bytes(catalog).finish();
}

export function decodeCatalogImage(bytes: Buffer): CatalogImage {
  const input = new Decoder(bytes);
  const progress = new Map(input.list(() => [input.text(), { boot: input.integer(), sequence: input.integer() }]));
  return { progress, catalog: input.bytes() };
}
