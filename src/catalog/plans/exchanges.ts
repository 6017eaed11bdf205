import { AmqpError } from "../../amqp/errors.ts";
import { checkSameArgument, checkSameProperty } from "../arguments/equivalence.ts";
import { checkNamesExchange } from "../arguments/kinds.ts";
import type { DeclareExchange, DeleteExchange } from "../commands.ts";
import {
  checkName,
  checkNotDefaultExchange,
  checkNotReserved,
  describe,
  isReserved,
  stripLineBreaks,
} from "../names.ts";
import { type CommandPlan, DONE } from "../outcome.ts";
import {
  ALTERNATE_EXCHANGE,
  DELAYED_EXCHANGE_TYPE,
  EXCHANGE_TYPES,
  type ExchangeRecord,
  type ExchangeType,
} from "../records.ts";
import { checkDelayedType, DELAYED_TYPE_ARGUMENT, holdingQueueFor, routingTypeOf } from "../routing/delayed.ts";
import { checkHashArguments, HASH_ARGUMENTS } from "../routing/hashing.ts";
import { exchangeCost, queueCost } from "../state/quota.ts";
import type { CatalogState } from "../state.ts";

export function planDeclareExchange(state: CatalogState, command: DeclareExchange): CommandPlan {
  const vhost = state.requireVhost(command.vhost);
  const exchange: ExchangeRecord = {
    vhost: vhost.name,
    name: stripLineBreaks(command.name),
    type: requireType(command.type),
    durable: command.durable,
    autoDelete: command.autoDelete,
    internal: command.internal,
    arguments: command.arguments,
  };
  checkNotDefaultExchange(exchange.name);
  if (exchange.type === DELAYED_EXCHANGE_TYPE) checkDelayedType(exchange);
  if (routingTypeOf(exchange) === "x-consistent-hash") checkHashArguments(exchange);

  const current = vhost.exchanges.get(exchange.name);
  if (current !== undefined) {
    checkEquivalent(exchange, current);
    return DONE;
  }

  checkName("exchange", exchange.name);
  checkNotReserved("exchange", exchange.name);
  checkNamesExchange(describe("exchange", exchange), ALTERNATE_EXCHANGE, exchange.arguments);
  state.quota.checkRoomFor(exchangeCost(exchange));
  if (exchange.type === DELAYED_EXCHANGE_TYPE) return planDelayedExchange(state, exchange, command.members ?? []);
  return () => {
    vhost.addExchange(exchange);
    return DONE;
  };
}

function planDelayedExchange(state: CatalogState, exchange: ExchangeRecord, members: readonly string[]): CommandPlan {
  if (members.length === 0 || members.some((member) => state.forgotten.has(member))) {
    throw new AmqpError("PRECONDITION_FAILED", `a node of ${describe("exchange", exchange)} has just left the cluster`);
  }
  const queue = holdingQueueFor(exchange, state.lastQueueId + 1, members);
  state.quota.checkRoomFor(queueCost(queue));
  return () => {
    state.requireVhost(exchange.vhost).addExchange(exchange);
    state.lastQueueId = queue.id;
    state.addQueue(queue);
    return { ...DONE, createdQueues: [queue] };
  };
}

export function planDeleteExchange(state: CatalogState, command: DeleteExchange): CommandPlan {
  const vhost = state.requireVhost(command.vhost);
  const name = stripLineBreaks(command.name);
  const resource = describe("exchange", { vhost: vhost.name, name });
  checkNotDefaultExchange(name);
  if (isReserved(name)) throw new AmqpError("ACCESS_REFUSED", `deletion of system ${resource} not allowed`);

  const exchange = vhost.exchanges.get(name);
  if (exchange === undefined) return DONE;
  if (command.ifUnused && vhost.isInUse(exchange)) throw new AmqpError("PRECONDITION_FAILED", `${resource} in use`);
  return () => ({ ...DONE, endedExchanges: vhost.remove(exchange) });
}

function requireType(name: string): ExchangeType {
  const type = EXCHANGE_TYPES.find((known) => known === name);
  if (type === undefined) throw new AmqpError("PRECONDITION_FAILED", `unknown exchange type '${name}'`);
  return type;
}

function checkEquivalent(received: ExchangeRecord, current: ExchangeRecord): void {
  const resource = describe("exchange", current);
  checkSameProperty(resource, "type", received.type, current.type);
  checkSameProperty(resource, "durable", received.durable, current.durable);
  checkSameProperty(resource, "auto_delete", received.autoDelete, current.autoDelete);
  checkSameProperty(resource, "internal", received.internal, current.internal);
  checkSameArgument(resource, ALTERNATE_EXCHANGE, received.arguments, current.arguments);
  if (routingTypeOf(current) === "x-consistent-hash") {
    for (const name of HASH_ARGUMENTS) checkSameArgument(resource, name, received.arguments, current.arguments);
  }
  if (current.type !== DELAYED_EXCHANGE_TYPE) return;
  checkSameArgument(resource, DELAYED_TYPE_ARGUMENT, received.arguments, current.arguments);
}
