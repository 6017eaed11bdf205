import type { Binding } from "../records.ts";
import type { Matcher, RouteInputs } from "./matcher.ts";

/** Picks the binding for a message with this routing key. */
export type Picker = (key: string, inputs: RouteInputs) => Binding | undefined;

/** For the exchange types that send each message to one destination. */
export class PickingMatcher implements Matcher {
  readonly picksOne = true;
  readonly #bindings = new Set<Binding>();
  readonly #pickerFor: (bindings: readonly Binding[]) => Picker;
  /** Made for the first message after a change, so that many changes in a row stay cheap. */
  #picker: Picker | undefined;

  /** `pickerFor` gets the bindings in the order in which they were made. */
  constructor(pickerFor: (bindings: readonly Binding[]) => Picker) {
    this.#pickerFor = pickerFor;
  }

  add(binding: Binding): void {
    this.#bindings.add(binding);
    this.#picker = undefined;
  }

  remove(binding: Binding): void {
    this.#bindings.delete(binding);
    this.#picker = undefined;
  }

  match(keys: readonly string[], inputs: RouteInputs): Binding[] {
    this.#picker ??= this.#pickerFor([...this.#bindings]);
    const binding = this.#picker(keys[0] as string, inputs);
    return binding ? [binding] : [];
  }
}
