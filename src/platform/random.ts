import { randomBytes, randomInt } from "node:crypto";

export interface Random {
  bytes(count: number): Buffer;
  /** An integer from 0 to `bound` - 1. */
  below(bound: number): number;
}

export const nodeRandom: Random = {
  bytes: (count: number): Buffer => randomBytes(count),
  below: (bound: number): number => randomInt(bound),
};
