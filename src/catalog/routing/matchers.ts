import type { Binding } from "../records.ts";
import type { RoutingType } from "./delayed.ts";
import { HeadersMatcher } from "./headers-matcher.ts";
import type { Matcher } from "./matcher.ts";
import { TopicMatcher } from "./topic-matcher.ts";

export function matcherFor(type: RoutingType): Matcher {
  switch (type) {
    case "direct":
      return new DirectMatcher();
    case "fanout":
      return new FanoutMatcher();
    case "topic":
      return new TopicMatcher();
    case "headers":
      return new HeadersMatcher();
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
