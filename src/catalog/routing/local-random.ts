// The exchange type `x-local-random`: a message goes to one of the bound queues that live on the node where it is routed.
import { refusal } from "../../amqp/errors.ts";
import { behaviourOf } from "../../queue/types.ts";
import { describe } from "../names.ts";
import { type Binding, isQueue } from "../records.ts";
import type { Picker } from "./picking-matcher.ts";

export function checkLocalBinding({ source, destination, routingKey }: Binding): void {
  const invalid = `invalid binding from the x-local-random ${describe("exchange", source)}`;
  if (routingKey !== "") throw refusal(`${invalid}: its key must be empty, not '${routingKey}'`);
  if (!isQueue(destination) || behaviourOf(destination).isReplicated) {
    throw refusal(`${invalid}: '${destination.name}' is not a classic queue`);
  }
}

export function localRandomPicker(bindings: readonly Binding[]): Picker {
  return (_key, inputs) => {
    const { member, random } = inputs.node();
    const local = bindings.filter(({ destination }) => isQueue(destination) && destination.members[0] === member);
    return local[local.length > 1 ? random.below(local.length) : 0];
  };
}
