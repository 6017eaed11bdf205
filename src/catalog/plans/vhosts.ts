import { isDeepStrictEqual } from "node:util";
import { refusal } from "../../amqp/errors.ts";
import type { AddVhost, DeleteVhost, SetLimit, UpdateVhost } from "../commands.ts";
import { checkLimits, limitsAfter } from "../limits.ts";
import { checkName, checkOneOf, DEFAULT_EXCHANGE } from "../names.ts";
import { ACCESS_CHANGED, type CommandPlan, DONE } from "../outcome.ts";
import { type ExchangeRecord, QUEUE_TYPES, VHOST_LIMITS } from "../records.ts";
import { vhostCost } from "../state/quota.ts";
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

export function planAddVhost(state: CatalogState, { name }: AddVhost): CommandPlan {
  if (state.vhosts.has(name)) return DONE;
  checkName("vhost", name);
  state.quota.checkRoomFor(vhostCost({ name }));
  return () => {
    const vhost = state.addVhost({ name });
    for (const exchange of STANDARD_EXCHANGES) {
      vhost.addExchange({ vhost: name, ...exchange, durable: true, autoDelete: false, arguments: new Map() });
    }
    return DONE;
  };
}

export function planUpdateVhost(state: CatalogState, { kind: _, ...changes }: UpdateVhost): CommandPlan {
  const vhost = state.requireVhost(changes.name);
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  const record = { ...vhost.record, ...Object.fromEntries(given) };
  if (record.defaultQueueType !== undefined) checkOneOf("default queue type", record.defaultQueueType, QUEUE_TYPES);
  checkLimits(record.limits, VHOST_LIMITS);
  if (isDeepStrictEqual(record, vhost.record)) return DONE;
  state.quota.checkRoomFor(vhostCost(record), vhostCost(vhost.record));
  return () => {
    vhost.update(record);
    return DONE;
  };
}

export function planSetVhostLimit(state: CatalogState, command: SetLimit): CommandPlan {
  const { name, limits } = state.requireVhost(command.name).record;
  return planUpdateVhost(state, { kind: "update-vhost", name, limits: limitsAfter(command, limits) });
}

export function planDeleteVhost(state: CatalogState, { name }: DeleteVhost): CommandPlan {
  const vhost = state.vhosts.get(name);
  if (!vhost) return DONE;
  if (vhost.record.isProtected)
    throw refusal(`vhost '${name}' is protected from deletion, until: weir vhost unprotect`);
  return () => {
    const deletedQueues = [...vhost.queues.values()];
    state.removeVhost(vhost);
    return { ...ACCESS_CHANGED, deletedQueues };
  };
}
