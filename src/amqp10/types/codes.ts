// The byte before each value of AMQP 1.0. Its high four bits say how the value's size is found, whatever its type.

export const DESCRIBED = 0x00;

export const NULL = 0x40;
export const TRUE = 0x41;
export const FALSE = 0x42;
export const UINT_0 = 0x43;
export const ULONG_0 = 0x44;
export const LIST_0 = 0x45;

export const UBYTE = 0x50;
export const BYTE = 0x51;
export const UINT_8 = 0x52;
export const ULONG_8 = 0x53;
export const INT_8 = 0x54;
export const LONG_8 = 0x55;
export const BOOLEAN = 0x56;

export const USHORT = 0x60;
export const SHORT = 0x61;

export const UINT = 0x70;
export const INT = 0x71;
export const FLOAT = 0x72;
export const CHAR = 0x73;
export const DECIMAL32 = 0x74;

export const ULONG = 0x80;
export const LONG = 0x81;
export const DOUBLE = 0x82;
export const TIMESTAMP = 0x83;
export const DECIMAL64 = 0x84;

export const DECIMAL128 = 0x94;
export const UUID = 0x98;

export const BINARY_8 = 0xa0;
export const STRING_8 = 0xa1;
export const SYMBOL_8 = 0xa3;
export const BINARY_32 = 0xb0;
export const STRING_32 = 0xb1;
export const SYMBOL_32 = 0xb3;

export const LIST_8 = 0xc0;
export const MAP_8 = 0xc1;
export const LIST_32 = 0xd0;
export const MAP_32 = 0xd1;
export const ARRAY_8 = 0xe0;
export const ARRAY_32 = 0xf0;

/** From `BINARY_8` on, this bit is set in the codes whose size and count take four bytes each, and not one. */
export const WIDE = 0x10;

/** The codes of each type. The first can hold every value of the type. */
export const CODES_OF_TYPE = {
  null: [NULL],
  boolean: [BOOLEAN, TRUE, FALSE],
  ubyte: [UBYTE],
  ushort: [USHORT],
  uint: [UINT, UINT_8, UINT_0],
  ulong: [ULONG, ULONG_8, ULONG_0],
  byte: [BYTE],
  short: [SHORT],
  int: [INT, INT_8],
  long: [LONG, LONG_8],
  float: [FLOAT],
  double: [DOUBLE],
  decimal32: [DECIMAL32],
  decimal64: [DECIMAL64],
  decimal128: [DECIMAL128],
  char: [CHAR],
  timestamp: [TIMESTAMP],
  uuid: [UUID],
  binary: [BINARY_32, BINARY_8],
  string: [STRING_32, STRING_8],
  symbol: [SYMBOL_32, SYMBOL_8],
  list: [LIST_32, LIST_8, LIST_0],
  map: [MAP_32, MAP_8],
  array: [ARRAY_32, ARRAY_8],
} as const;

export type PrimitiveType = keyof typeof CODES_OF_TYPE;

/** Undefined for a byte that is the code of no type. */
export const TYPE_OF_CODE: readonly (PrimitiveType | undefined)[] = Array.from({ length: 256 }, (_, code) =>
  (Object.keys(CODES_OF_TYPE) as PrimitiveType[]).find((type) => CODES_OF_TYPE[type].some((own) => own === code)),
);

/** The size of the values of a code below `BINARY_8`: 0, 1, 2, 4, 8 or 16 bytes. */
export function fixedSizeOf(code: number): number {
  return (1 << ((code >> 4) - 4)) >> 1;
}
