import type { AddVhost } from "../commands.ts";
import { checkName, DEFAULT_EXCHANGE } from "../names.ts";
import { DONE, type Plan } from "../outcome.ts";
import { vhostCost } from "../quota.ts";
import type { ExchangeRecord } from "../records.ts";
import type { CatalogState } from "../state.ts";

const STANDARD_EXCHANGES: readonly Pick<ExchangeRecord, "name" | "type" | "internal">[] = [
  { name: DEFAULT_EXCHANGE, type: "direct", internal: false },
  { name: "amq.direct", type: "direct", internal: false },
  { name: "amq.fanout", type: "fanout", internal: false },
  { name: "amq.topic", type: "topic", internal: false },
  { name: "amq.headers", type: "headers", internal: false },
  { name: "amq.match", type: "headers", internal: false },
  { name: "amq.rabbitmq.trace", type: "topic", internal: true },
];

export function planAddVhost(state: CatalogState, { name }: AddVhost): Plan {
  if (state.vhosts.has(name)) return DONE;
  checkName("vhost", name);
  state.quota.checkRoomFor(vhostCost(name));
  return () => {
    const vhost = state.addVhost(name);
    for (const exchange of STANDARD_EXCHANGES) {
      vhost.addExchange({ vhost: name, ...exchange, durable: true, autoDelete: false, arguments: new Map() });
    }
    return DONE;
  };
}
