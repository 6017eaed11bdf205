import { getCiphers } from "node:tls";
import { z } from "zod";

// The kinds of value that a setting can have. Each reads text, and fails with the words that follow "must be".

export const KiB = 1024;
export const MiB = 1024 * KiB;

/** Ascending powers. As in RabbitMQ 4 and Kubernetes, `M` and `MB` count in thousands, `Mi` and `MiB` in 1024s. */
const UNIT_PREFIXES = "KMGTP";
const SIZE = /^(?<amount>\d+(?:\.\d+)?)\s*(?:(?<prefix>[KMGTP])(?<binary>i)?)?B?$/i;

export type SettingParser<T> = z.ZodType<T, string>;

export function integer(min: number, max: number): SettingParser<number> {
  return value(`a whole number from ${min} to ${max}`, (text) =>
    /^\d+$/.test(text.trim()) ? within(Number(text), min, max) : undefined,
  );
}

export function decimal(max: number, example: string): SettingParser<number> {
  return value(`a number from 0 to ${max}, such as ${example}`, (text) =>
    /^\d*\.?\d+$/.test(text.trim()) ? within(Number(text), 0, max) : undefined,
  );
}

/** The bounds are written as a setting is. */
export function size(min: string, max: string): SettingParser<number> {
  return value(`a size from ${min} to ${max}, in bytes or with a unit such as MB or MiB`, (text) =>
    within(parseSizeBytes(text.trim()), parseSizeBytes(min), parseSizeBytes(max)),
  );
}

export function oneOf<const Word extends string>(...words: Word[]): SettingParser<Word> {
  return value(`one of ${words.join(", ")}`, (text) =>
    words.find((word) => word.toLowerCase() === text.trim().toLowerCase()),
  );
}

export function listOf<Item>(item: SettingParser<Item>): SettingParser<Item[]> {
  const expectation = `a list in which each item is ${item.safeParse("").error?.issues[0]?.message}`;
  return value(expectation, (text) => item.array().safeParse(text.split(",")).data);
}

/**
 * OpenSSL silently skips a cipher suite that it does not know, so this refuses one. The exception is the static `ECDH-`
 * suites, which OpenSSL has dropped and RabbitMQ's manual still lists.
 */
export function cipher(): SettingParser<string> {
  return value("a cipher suite by its OpenSSL name, such as ECDHE-RSA-AES256-GCM-SHA384", (text) =>
    getCiphers().includes(
      text
        .trim()
        .toLowerCase()
        .replace(/^ecdh-/, "ecdhe-"),
    )
      ? text.trim().toUpperCase()
      : undefined,
  );
}

export function boolean(): SettingParser<boolean> {
  return oneOf("true", "false").transform((word) => word === "true");
}

export function text(maxBytes: number): SettingParser<string> {
  return value(`text of 1 to ${maxBytes} bytes without control characters`, (text) =>
    /^\P{Cc}+$/u.test(text) && Buffer.byteLength(text) <= maxBytes ? text : undefined,
  );
}

export function nodeName(): SettingParser<string> {
  return value("1 to 255 letters, digits and the signs _ . @ -", (text) => /^[\w.@-]{1,255}$/.exec(text.trim())?.[0]);
}

/** Comes out with a slash before it and none after it, however it is written. "/" is no prefix. */
export function pathPrefix(): SettingParser<string> {
  return value("a path such as /weir, of letters, digits and the signs _ . ~ -", (text) => {
    const segments = text.trim().split("/").filter(Boolean);
    const isValid = segments.every((segment) => /^(?!\.+$)[\w.~-]+$/.test(segment));
    return isValid ? segments.map((segment) => `/${segment}`).join("") : undefined;
  });
}

export function httpsUrl(): SettingParser<string> {
  return value("a URL that begins with https://", (text) => z.url({ protocol: /^https$/ }).safeParse(text.trim()).data);
}

/** It may be empty, which rabbitmq.conf writes as `''`. */
export function scopePrefix(): SettingParser<string> {
  return value(
    "up to 255 characters without spaces",
    (text) => /^\S{0,255}$/.exec(text.trim().replace(/^''$/, ""))?.[0],
  );
}

export function host(): SettingParser<string> {
  const address = z.union([z.ipv4(), z.ipv6(), z.hostname()]);
  return value("an IP address or a host name, without a port", (text) => address.safeParse(text.trim()).data);
}

/** Without a host, it is on the address in the setting `host`. */
export interface ListenAddress {
  readonly host?: string;
  readonly port: number;
}

/** RabbitMQ writes an IPv6 address without brackets, as in `::1:5672`. */
const LISTEN_ADDRESS = /^(?:(?:\[(?<ipv6>.*)\]|(?<plain>.*)):)?(?<port>[^:]*)$/;

export function listenAddress(): SettingParser<ListenAddress> {
  const address = z.object({ host: host().optional(), port: integer(0, 65_535) });
  return value("a port from 0 to 65535, or an address and a port such as 10.0.0.1:5672", (text) => {
    const { ipv6, plain, port } = LISTEN_ADDRESS.exec(text.trim())?.groups ?? {};
    return address.safeParse({ host: ipv6 ?? plain, port }).data;
  });
}

export function secret(): SettingParser<string> {
  return value("text of 16 to 1024 characters", (text) => /^\P{Cc}{16,1024}$/u.exec(text.trim())?.[0]);
}

/** Blank stands for none, so that emptying the file that holds a secret takes it away. */
export function secretOrBlank(): SettingParser<string> {
  return value("text of 16 to 1024 characters, or empty", (text) => text.trim() && secret().safeParse(text).data);
}

export const MAX_NODES = 15;

export interface PeerAddress {
  readonly name: string;
  readonly host: string;
  readonly port: number;
}

const PEER = /^(?<name>[^=]*)=\s*(?:\[(?<ipv6>.*)\]|(?<plain>[^:]*)):(?<port>[^:]*)$/;

/** Sorted by name, so that lists in another order are the same. */
export function peerList(): SettingParser<PeerAddress[]> {
  const entry = z.object({ name: nodeName(), host: host(), port: integer(1, 65_535) });
  return value(`1 to ${MAX_NODES} entries such as n1=10.0.0.1:25672, with commas between them`, (text) => {
    const written = text.split(",").filter((part) => part.trim() !== "");
    const parts = written.map((part) => PEER.exec(part.trim())?.groups ?? {});
    const fields = parts.map(({ name, ipv6, plain, port }) => ({ name, host: ipv6 ?? plain, port }));
    return entry
      .array()
      .min(1)
      .max(MAX_NODES)
      .safeParse(fields)
      .data?.sort((a, b) => (a.name < b.name ? -1 : 1));
  });
}

function value<T>(expectation: string, read: (text: string) => T | undefined): SettingParser<T> {
  return z.string().transform((text, context) => {
    const result = read(text);
    if (result !== undefined) return result;
    context.addIssue(expectation);
    return z.NEVER;
  });
}

function within(amount: number, min: number, max: number): number | undefined {
  return amount >= min && amount <= max ? amount : undefined;
}

/** NaN if the text is no size. */
function parseSizeBytes(text: string): number {
  const { amount = "", prefix, binary } = SIZE.exec(text)?.groups ?? {};
  // "50.000" is fifty thousand to some writers, and nobody means a fraction of a byte.
  if (prefix === undefined) return /^\d+$/.test(amount) ? Number(amount) : Number.NaN;
  const power = UNIT_PREFIXES.indexOf(prefix.toUpperCase()) + 1;
  return Math.round(Number(amount) * (binary === undefined ? 1000 : 1024) ** power);
}
