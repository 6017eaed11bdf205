import { Budget } from "../../src/flow/budget.ts";
import { Pool } from "../../src/flow/pools/pool.ts";
import { Pools } from "../../src/flow/pools/pools.ts";
import { poolSizes } from "../../src/flow/pools/sizes.ts";

/** With a pool of 16 times as much for stuck queues. */
export function budgetOf(limitBytes) {
  return new Budget(limitBytes, new Pool("stuck", 16 * limitBytes));
}

/** Those of a machine on which each is as large as it gets. */
export function amplePools() {
  return new Pools(poolSizes(2 ** 40), 2 ** 22);
}
