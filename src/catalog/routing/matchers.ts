import type { Binding, ExchangeRecord } from "../records.ts";
import { routingTypeOf } from "./delayed.ts";
import { checkWeight, consistentHashPicker, modulusHashPicker } from "./hashing.ts";
import { checkMatchMode, HeadersMatcher } from "./headers-matcher.ts";
import { checkLocalBinding, localRandomPicker } from "./local-random.ts";
import type { Matcher } from "./matcher.ts";
import { PickingMatcher } from "./picking-matcher.ts";
import { TopicMatcher } from "./topic-matcher.ts";

/** Refuses a binding that the type of its source could not route by. */
export function checkRoutable(binding: Binding): void {
  const type = routingTypeOf(binding.source);
  if (type === "headers") checkMatchMode(binding.arguments);
  if (type === "x-consistent-hash") checkWeight(binding);
  if (type === "x-local-random") checkLocalBinding(binding);
}

export function matcherFor(exchange: ExchangeRecord): Matcher {
  switch (routingTypeOf(exchange)) {
    case "direct":
      return new DirectMatcher();
    case "fanout":
      return new FanoutMatcher();
    case "topic":
      return new TopicMatcher();
    case "headers":
      return new HeadersMatcher();
    case "x-consistent-hash":
      return new PickingMatcher((bindings) => consistentHashPicker(exchange.arguments, bindings));
    case "x-modulus-hash":
      return new PickingMatcher(modulusHashPicker);
    case "x-local-random":
      return new PickingMatcher(localRandomPicker);
  }
}

class DirectMatcher implements Matcher {
  readonly #byKey = new Map<string, Set<Binding>>();

  add(binding: Binding): void {
    const bindings = this.#byKey.get(binding.routingKey) ?? new Set<Binding>();
    this.#byKey.set(binding.routingKey, bindings.add(binding));
  }

  remove(binding: Binding): void {
    const bindings = this.#byKey.get(binding.routingKey);
    bindings?.delete(binding);
    if (bindings?.size === 0) this.#byKey.delete(binding.routingKey);
  }

  match(keys: readonly string[]): Binding[] {
    const matches: Binding[] = [];
    for (const key of keys) {
      for (const binding of this.#byKey.get(key) ?? []) matches.push(binding);
    }
    return matches;
  }
}

class FanoutMatcher implements Matcher {
  readonly #bindings = new Set<Binding>();

  add(binding: Binding): void {
    this.#bindings.add(binding);
  }

  remove(binding: Binding): void {
    this.#bindings.delete(binding);
  }

  match(): Iterable<Binding> {
    return this.#bindings;
  }
}
