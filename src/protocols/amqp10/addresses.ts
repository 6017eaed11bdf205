// The addresses of links and of a message's `to`. Version 2 is `/queues/…` and `/exchanges/…`. All else is version 1,
// which clients that know nothing of RabbitMQ use, since a bare name is one.

import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";

const DEFAULT_EXCHANGE_NAMES = ["", "amq.default"];

export type NodeAddress =
  | {
      readonly kind: "queue";
      readonly name: string;
      /** Whether the queue is declared if it does not exist. */
      readonly declares: boolean;
    }
  | {
      readonly kind: "exchange";
      readonly name: string;
      /** Undefined if each message gives it as its subject. */
      readonly key: string | undefined;
      /** Whether a receiver gets a queue of its own that is bound to the exchange. */
      readonly isSource: boolean;
    };

/** Returns undefined for an address of neither version. */
export function parseAddress(address: string): NodeAddress | undefined {
  return /^\/(queues|exchanges)\//.test(address) ? parseVersion2(address) : withinLimits(parseVersion1(address));
}

export function parseVersion2(address: string): NodeAddress | undefined {
  const [root, kind, ...parts] = address.split("/");
  const [name, key] = percentDecoded(parts);
  if (root !== "" || !name) return undefined;
  if (kind === "queues" && parts.length === 1) return withinLimits({ kind: "queue", name, declares: false });
  if (kind !== "exchanges" || parts.length > 2 || DEFAULT_EXCHANGE_NAMES.includes(name)) return undefined;
  return withinLimits({ kind: "exchange", name, key: key ?? "", isSource: false });
}

function parseVersion1(address: string): NodeAddress | undefined {
  if (!address.startsWith("/")) return address === "" ? undefined : { kind: "queue", name: address, declares: true };
  if (address === "/queue") return { kind: "exchange", name: "", key: undefined, isSource: false };
  const [, kind, name = "", key] = /^\/(exchange|topic|queue|amq\/queue)\/([^/]*)(?:\/([^/]*))?$/.exec(address) ?? [];
  if (kind === "exchange") {
    return { kind, name: withSlashes(name), key: key ? withSlashes(key) : undefined, isSource: name !== "" };
  }
  if (name === "" || key !== undefined) return undefined;
  if (kind === "topic") return { kind: "exchange", name: "amq.topic", key: withSlashes(name), isSource: true };
  return { kind: "queue", name: withSlashes(name), declares: kind === "queue" };
}

/** Version 1 escapes nothing but the slash. */
function withSlashes(part: string): string {
  return part.replaceAll("%2F", "/");
}

/** Empty if one of them is malformed. */
function percentDecoded(parts: readonly string[]): string[] {
  try {
    return parts.map(decodeURIComponent);
  } catch {
    return [];
  }
}

function withinLimits(address: NodeAddress | undefined): NodeAddress | undefined {
  const texts = [address?.name, address?.kind === "exchange" ? address.key : undefined];
  return texts.every((text = "") => Buffer.byteLength(text) <= SHORT_STRING_MAX_BYTES) ? address : undefined;
}
