// Transfer ids, delivery ids and delivery counts are serial numbers (RFC 1982): they wrap around at 2^32.

export function serialPlus(serial: number, count: number): number {
  return (serial + count) >>> 0;
}

/**
 * What is left of an allowance that a peer granted when it had seen `seen`, now that `sent` has been reached. That is how
 * both a session's window and a link's credit count what was under way.
 */
export function allowanceLeft(allowance: number, seen: number, sent: number): number {
  return Math.max(0, allowance - Math.max(0, (sent - seen) | 0));
}
