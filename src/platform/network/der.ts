// Reads the ASN.1 of a certificate that OpenSSL has already verified, and so checks nothing.

export interface DerElement {
  readonly tag: number;
  readonly content: Buffer;
}

/** The elements that stand one after the other in `bytes`, such as the content of a sequence. */
export function readElements(bytes: Buffer = Buffer.alloc(0)): DerElement[] {
  const elements: DerElement[] = [];
  for (let at = 0; at < bytes.length; ) {
    const firstLengthByte = bytes.readUint8(at + 1);
    const moreLengthBytes = firstLengthByte < 0x80 ? 0 : firstLengthByte - 0x80;
    const length = firstLengthByte < 0x80 ? firstLengthByte : bytes.readUintBE(at + 2, moreLengthBytes);
    const start = at + 2 + moreLengthBytes;
    elements.push({ tag: bytes.readUint8(at), content: bytes.subarray(start, start + length) });
    at = start + length;
  }
  return elements;
}

export function childrenOf(element: DerElement | undefined): DerElement[] {
  return readElements(element?.content);
}

/** An object identifier with dots, such as `2.5.4.3`. */
export function oidOf(element: DerElement | undefined): string {
  const numbers: bigint[] = [];
  let number = 0n;
  for (const byte of element?.content ?? []) {
    number = (number << 7n) | BigInt(byte & 0x7f);
    if (byte >= 0x80) continue;
    numbers.push(number);
    number = 0n;
  }
  // The first two arcs share one number.
  const [shared = 0n, ...rest] = numbers;
  const root = shared < 80n ? shared / 40n : 2n;
  return [root, shared - 40n * root, ...rest].join(".");
}

const UTF8_STRING = 12;
const UNIVERSAL_STRING = 28;
const BMP_STRING = 30;

/** Any of ASN.1's types of string. Those of one byte a character are read as Latin-1. */
export function textOf(element: DerElement | undefined): string {
  if (!element) return "";
  const { tag, content } = element;
  if (tag === UTF8_STRING) return content.toString("utf8");
  const width = tag === UNIVERSAL_STRING ? 4 : tag === BMP_STRING ? 2 : 1;
  const characterAt = (_: unknown, i: number): string => String.fromCodePoint(content.readUintBE(i * width, width));
  return Array.from({ length: content.length / width }, characterAt).join("");
}
