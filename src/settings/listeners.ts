import { type Address, formatAddress } from "../platform/network/network.ts";
import type { Settings } from "./schema.ts";
import type { ListenAddress } from "./values.ts";

export const MAX_LISTENERS = 32;

export type ListenerKind = "tcp" | "ssl";

/** Each `listeners.KIND.NAME` that is given, `default` first. */
export function namedListeners(settings: Settings, kind: ListenerKind): [string, ListenAddress][] {
  const prefix = `listeners.${kind}.` as const;
  const keys = Object.keys(settings).filter((key) => key.startsWith(prefix)) as `${typeof prefix}${string}`[];
  return [...new Set([`${prefix}default` as const, ...keys])].flatMap((key) => {
    const address = settings[key];
    return address ? [[key, address]] : [];
  });
}

/** Where clients connect, without or with TLS. Two names for one address make one listener. */
export function listenAddresses(settings: Settings, kind: ListenerKind): Address[] {
  if (settings[`listeners.${kind}`] === "none") return [];
  const byAddress = namedListeners(settings, kind).map(([key, { host = settings.host, port }]) => {
    const identity = port === 0 ? key : formatAddress({ host, port });
    return [identity, { host, port }] as const;
  });
  return [...new Map(byAddress).values()];
}
