import type { PrimitiveType } from "./codes.ts";

export type MapEntry = readonly [key: AmqpValue, value: AmqpValue];

/** A value of AMQP 1.0 with its type. A `char` is a code point, and a `timestamp` is in milliseconds. */
export type AmqpValue =
  | { readonly type: "null" }
  | { readonly type: "boolean"; readonly value: boolean }
  | { readonly type: "ubyte" | "ushort" | "uint" | "byte" | "short" | "int"; readonly value: number }
  | { readonly type: "float" | "double" | "char"; readonly value: number }
  | { readonly type: "ulong" | "long" | "timestamp"; readonly value: bigint }
  | { readonly type: "decimal32" | "decimal64" | "decimal128" | "uuid" | "binary"; readonly value: Buffer }
  | { readonly type: "string" | "symbol"; readonly value: string }
  | { readonly type: "list"; readonly value: readonly AmqpValue[] }
  | { readonly type: "map"; readonly value: readonly MapEntry[] }
  | ArrayValue
  | { readonly type: "described"; readonly descriptor: AmqpValue; readonly value: AmqpValue };

/** Its items all have the type `itemType`. Their `descriptors`, the outermost first, are given once for all of them. */
export interface ArrayValue {
  readonly type: "array";
  readonly itemType: PrimitiveType;
  readonly descriptors: readonly AmqpValue[];
  readonly value: readonly AmqpValue[];
}

export const NULL_VALUE: AmqpValue = { type: "null" };

export function stringValue(value: string): AmqpValue {
  return { type: "string", value };
}

export function symbolValue(value: string): AmqpValue {
  return { type: "symbol", value };
}

export function arrayValue(itemType: PrimitiveType, value: readonly AmqpValue[]): AmqpValue {
  return { type: "array", itemType, descriptors: [], value };
}

/** A map whose keys are all of `keyType`. An entry whose value is undefined is left out. */
export function mapValue(keyType: "string" | "symbol", entries: Record<string, AmqpValue | undefined>): AmqpValue {
  const value = Object.entries(entries).flatMap(([key, item]): MapEntry[] =>
    item ? [[{ type: keyType, value: key }, item]] : [],
  );
  return { type: "map", value };
}

/** The text of a string or a symbol. */
export function textOfValue(value: AmqpValue | undefined): string | undefined {
  return value?.type === "string" || value?.type === "symbol" ? value.value : undefined;
}

/** What a map has under a key that is a string or a symbol. */
export function valueAt(map: AmqpValue | undefined, key: string): AmqpValue | undefined {
  return map?.type === "map" ? map.value.find(([own]) => textOfValue(own) === key)?.[1] : undefined;
}
