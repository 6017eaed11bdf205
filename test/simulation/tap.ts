/** Calls `watch(object, result, ...arguments)` after each call of a method. */
export function tap(prototype, name, watch) {
  const original = prototype[name];
  prototype[name] = function (a, b, c, d) {
    const result = original.call(this, a, b, c, d);
    watch(this, result, a, b, c);
    return result;
  };
}

/** Calls `watch(object, ...arguments)` before each call of a method. */
export function tapBefore(prototype, name, watch) {
  const original = prototype[name];
  prototype[name] = function (a, b, c, d) {
    watch(this, a, b, c);
    return original.call(this, a, b, c, d);
  };
}
