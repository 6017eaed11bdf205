import { BrokenInvariant } from "../platform/assert.ts";
import type { NodeView } from "./node-view.ts";

/**
 * Ends the node if `error` is a broken invariant, after which its state cannot be trusted. Call this wherever an error is
 * caught or turned into a reply.
 */
export function failIfBroken({ failed }: NodeView, error: unknown): void {
  if (error instanceof BrokenInvariant) failed(error);
}
