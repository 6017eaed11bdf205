/** A value that is made when it is first needed, for a part that most of its owners never use. */
export class Lazy<T> {
  /** Undefined until `get` has been called. */
  made: T | undefined;
  readonly #make: () => T;

  constructor(make: () => T) {
    this.#make = make;
  }

  get(): T {
    this.made ??= this.#make();
    return this.made;
  }
}
