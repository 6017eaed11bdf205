import { useLayoutEffect, useState } from "preact/hooks";

/** A value outside the tree of components. Those that read it with `useStore` are drawn again when it is set. */
export class Store<Value> {
  readonly #listeners = new Set<() => void>();
  #value: Value;

  constructor(value: Value) {
    this.#value = value;
  }

  get value(): Value {
    return this.#value;
  }

  set(value: Value): void {
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  /** Returns what ends the subscription. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function useStore<Value>(store: Store<Value>): Value {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    const update = (): void => setSeen(() => store.value);
    update();
    return store.subscribe(update);
  }, [store]);
  return store.value;
}
