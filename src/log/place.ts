import type { Decoder, Encoder } from "../primitives/encoding.ts";

/** Where a body lies, as stored records name it. Segment 0 is nowhere. */
export interface Place {
  readonly segment: number;
  readonly offset: number;
  readonly sizeBytes: number;
}

export function writePlace(out: Encoder, { segment, offset, sizeBytes }: Place): Encoder {
  return out.integer(segment).integer(offset).integer(sizeBytes);
}

export function readPlace(input: Decoder): Place {
  return { segment: input.integer(), offset: input.integer(), sizeBytes: input.integer() };
}
