import type { ChangeBinding } from "../commands.ts";
import { checkOwner, requireExchange, requireQueue } from "../lookups.ts";
import { checkFitsShortString, checkNotDefaultExchange, stripLineBreaks } from "../names.ts";
import { type CommandPlan, DONE } from "../outcome.ts";
import { type Binding, isQueue } from "../records.ts";
import { checkNotHolding } from "../routing/delayed.ts";
import { checkRoutable } from "../routing/matchers.ts";
import { bindingCost } from "../state/quota.ts";
import type { CatalogState } from "../state.ts";

export function planBind(state: CatalogState, command: ChangeBinding): CommandPlan {
  const vhost = state.requireVhost(command.vhost);
  const names = namesOfEnds(command);
  const source = requireExchange(vhost, names.source);
  const requireDestination = command.destinationKind === "queue" ? requireQueue : requireExchange;
  const destination = requireDestination(vhost, names.destination);
  const binding: Binding = { source, destination, routingKey: command.routingKey, arguments: command.arguments };

  checkFitsShortString("routing key", binding.routingKey);
  checkRoutable(binding);
  if (isQueue(destination)) checkOwner(destination, command.connectionId);
  if (isQueue(destination)) checkNotHolding(destination);
  if (vhost.bindings.find(binding) !== undefined) return DONE;

  state.quota.checkRoomFor(bindingCost(binding));
  return () => {
    vhost.bindings.add(binding);
    return DONE;
  };
}

export function planUnbind(state: CatalogState, command: ChangeBinding): CommandPlan {
  const vhost = state.requireVhost(command.vhost);
  const names = namesOfEnds(command);
  const source = vhost.exchanges.get(names.source);
  const destination = (command.destinationKind === "queue" ? vhost.queues : vhost.exchanges).get(names.destination);
  if (source === undefined || destination === undefined) return DONE;

  const binding = vhost.bindings.find({
    source,
    destination,
    routingKey: command.routingKey,
    arguments: command.arguments,
  });
  if (binding === undefined) return DONE;
  if (isQueue(destination)) checkOwner(destination, command.connectionId);
  return () => ({ ...DONE, endedExchanges: vhost.removeBinding(binding) });
}

function namesOfEnds(command: ChangeBinding): { source: string; destination: string } {
  const source = stripLineBreaks(command.source);
  const destination = stripLineBreaks(command.destination);
  checkNotDefaultExchange(source);
  if (command.destinationKind === "exchange") checkNotDefaultExchange(destination);
  return { source, destination };
}
