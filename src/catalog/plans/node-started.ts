import type { NodeStarted } from "../commands.ts";
import { type CommandPlan, DONE } from "../outcome.ts";
import type { ExchangeRecord } from "../records.ts";
import type { CatalogState } from "../state.ts";

/** Clears away what was meant to end with the node's last run. Exclusive queues are among those not durable. */
export function planNodeStarted(state: CatalogState, { member, boot, alone }: NodeStarted): CommandPlan {
  const queues = [...state.queuesById.values()].filter(
    (queue) => !queue.durable && queue.members.includes(member) && queue.boot < boot,
  );
  const exchanges = alone ? transientExchanges(state) : [];
  if (queues.length === 0 && exchanges.length === 0) return DONE;
  return () => {
    const endedExchanges = queues.flatMap((queue) => state.removeQueue(queue));
    for (const exchange of exchanges) {
      const vhost = state.requireVhost(exchange.vhost);
      // An auto-delete exchange may have gone with something before it.
      if (!vhost.exchanges.has(exchange.name)) continue;
      for (const ended of [exchange, ...vhost.remove(exchange)]) endedExchanges.push(ended);
    }
    return { ...DONE, deletedQueues: queues, endedExchanges };
  };
}

function transientExchanges(state: CatalogState): ExchangeRecord[] {
  return [...state.vhosts.values()].flatMap((vhost) => [...vhost.exchanges.values()].filter(({ durable }) => !durable));
}
