// Big-endian access for the path of a message. Buffer's own methods check their arguments, which there costs more than
// the work. Callers have checked the bounds.
import { isUtf8 } from "node:buffer";

export function readUint16(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) << 8) | (bytes[at + 1] as number);
}

export function readUint32(bytes: Buffer, at: number): number {
  return ((readUint16(bytes, at) << 16) | readUint16(bytes, at + 2)) >>> 0;
}

/** A small value must not pass through a float: V8 would then make floats of all that is computed from it. */
export function readUint64(bytes: Buffer, at: number): number {
  const high = readUint32(bytes, at);
  const low = readUint32(bytes, at + 4);
  return high === 0 ? low : high * 2 ** 32 + low;
}

export function writeUint16(bytes: Buffer, at: number, value: number): void {
  bytes[at] = value >>> 8;
  bytes[at + 1] = value;
}

export function writeUint32(bytes: Buffer, at: number, value: number): void {
  writeUint16(bytes, at, value >>> 16);
  writeUint16(bytes, at + 2, value);
}

export function writeUint64(bytes: Buffer, at: number, value: number): void {
  writeUint32(bytes, at, (value / 2 ** 32) >>> 0);
  writeUint32(bytes, at + 4, value);
}

export function startsWith(bytes: Buffer, at: number, prefix: Buffer): boolean {
  for (let i = 0; i < prefix.length; i++) if (bytes[at + i] !== prefix[i]) return false;
  return true;
}

/** Up to this many bytes, a loop beats the call into the runtime. */
const SHORT_COPY_BYTES = 96;

export function isUtf8Range(bytes: Buffer, start: number, end: number): boolean {
  let at = start;
  if (end - start <= SHORT_COPY_BYTES) while (at < end && (bytes[at] as number) < 0x80) at++;
  return at === end || isUtf8(bytes.subarray(at, end));
}

/** Copies `from[start, end)` to `to` at `at`, and returns where the copy ends. */
export function copyBytes(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  const length = end - start;
  if (from === to && start === at) return end;
  if (length > SHORT_COPY_BYTES) to.set(new Uint8Array(from.buffer, from.byteOffset + start, length), at);
  else for (let i = 0; i < length; i++) to[at + i] = from[start + i] as number;
  return at + length;
}
