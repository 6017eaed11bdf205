/**
 * A map that starts out with the entries of another, which it neither copies nor changes. Only its own entries can be
 * deleted or iterated over, and a declaration needs no more.
 */
class Overlay<Key, Value> extends Map<Key, Value> {
  readonly #base: ReadonlyMap<Key, Value>;
  /** How many of its own entries stand in for one of the base. */
  #replacedCount = 0;

  constructor(base: ReadonlyMap<Key, Value>) {
    super();
    this.#base = base;
  }

  override get size(): number {
    return this.#base.size + super.size - this.#replacedCount;
  }

  override has(key: Key): boolean {
    return super.has(key) || this.#base.has(key);
  }

  override get(key: Key): Value | undefined {
    return super.get(key) ?? this.#base.get(key);
  }

  override set(key: Key, value: Value): this {
    if (!super.has(key) && this.#base.has(key)) this.#replacedCount++;
    return super.set(key, value);
  }

  override delete(key: Key): boolean {
    if (super.has(key) && this.#base.has(key)) this.#replacedCount--;
    return super.delete(key);
  }
}

/** Returns an overlay of `base` for a draft, and a plain empty map if there is no base. */
export function mapOver<Key, Value>(base: ReadonlyMap<Key, Value> | undefined): Map<Key, Value> {
  return base ? new Overlay(base) : new Map();
}
