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

export type HttpService = "management" | "prometheus";

const HTTP_PORTS = { management: { tcp: 15_672, ssl: 15_671 }, prometheus: { tcp: 15_692, ssl: 15_691 } } as const;

export const HTTP_PORT_KEYS = [
  "management.tcp.port",
  "management.ssl.port",
  "prometheus.tcp.port",
  "prometheus.ssl.port",
] as const;

/** Any setting of a port opens it. Without any, a service has its plain port. So TLS alone closes that. */
export function defaultHttpPorts(givenKeys: readonly string[]): { key: string; value: string }[] {
  return Object.entries(HTTP_PORTS).flatMap(([service, ports]) => {
    const named = (["tcp", "ssl"] as const).filter((kind) =>
      givenKeys.some((key) => key.startsWith(`${service}.${kind}.`)),
    );
    const kinds = named.length > 0 ? named : (["tcp"] as const);
    return kinds.map((kind) => ({ key: `${service}.${kind}.port`, value: String(ports[kind]) }));
  });
}

/** Where the service listens without or with TLS, if it does. */
export function httpAddress(settings: Settings, service: HttpService, kind: ListenerKind): Address | undefined {
  const port = settings[`${service}.${kind}.port`];
  const isClosed = service === "prometheus" && kind === "tcp" && settings["prometheus.tcp.listener"] === "none";
  return port === undefined || isClosed
    ? undefined
    : { host: settings[`${service}.${kind}.ip`] ?? settings.host, port };
}
