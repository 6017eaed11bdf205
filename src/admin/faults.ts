import { BrokenInvariant } from "../platform/assert.ts";
import type { NodeView } from "./node-view.ts";

/** For wherever an error is caught, or turned into a reply: the node's state can no longer be trusted after this one. */
export function failIfBroken({ failed }: NodeView, error: unknown): void {
  if (error instanceof BrokenInvariant) failed(error);
}
