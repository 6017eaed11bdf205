// What `weir serve --ephemeral` and an embedded broker share.
import type { HttpAddress } from "../admin/servers.ts";
import { passwordMatches } from "../catalog/passwords.ts";
import { EphemeralDisk } from "../platform/ephemeral-disk.ts";
import type { MemoryProbe } from "../platform/memory.ts";
import { type Address, formatAddress, isWildcard } from "../platform/network/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import type { Settings } from "../settings/schema.ts";
import type { Daemon } from "./daemon.ts";
import { totalMemoryBytes } from "./memory-monitor.ts";

export const FREE_PORTS = { "listeners.tcp.default": "0", "management.tcp.port": "0", "prometheus.tcp.port": "0" };
/** A few segments of garbage are tolerated, so small ones give memory back sooner. */
export const EPHEMERAL_DEFAULTS = { ...FREE_PORTS, "storage.segment_size": "4MiB" };
/** Whoever starts it may never read its log. */
export const EPHEMERAL_SERVE_DEFAULTS = { ...EPHEMERAL_DEFAULTS, "log.console.level": "warning" };

const MAX_DEFAULT_BYTES = 1024 ** 3;
const MAX_DEFAULT_SHARE = 1 / 4;

export interface NodeUrls {
  readonly name: string;
  readonly url: string;
  readonly managementUrl: string | undefined;
  readonly metricsUrl: string | undefined;
}

export function ephemeralDisk(settings: Settings, probe: MemoryProbe): EphemeralDisk {
  const shareBytes = Math.floor(MAX_DEFAULT_SHARE * totalMemoryBytes(settings, probe));
  return new EphemeralDisk(settings["storage.ephemeral_size"] ?? Math.min(MAX_DEFAULT_BYTES, shareBytes));
}

/** Resolves, when the node serves, to URLs that a client on this machine can use as they are. */
export async function urlsOf(settings: Settings, { serving, management, metrics, node }: Daemon): Promise<NodeUrls> {
  const { amqp, amqps } = await serving;
  const address = amqp[0] ?? amqps[0];
  if (!address) throw new OperatorError("the settings close every AMQP listener, so the broker would have no URL");
  checkLogin(settings, node);
  const login = `${encodeURIComponent(settings.default_user)}:${encodeURIComponent(settings.default_pass)}`;
  const vhost = settings.default_vhost === "/" ? "" : `/${encodeURIComponent(settings.default_vhost)}`;
  return {
    name: settings.node_name,
    url: `${amqp[0] ? "amqp" : "amqps"}://${login}@${reachable(address)}${vhost}`,
    managementUrl: management[0] && `${httpUrl(management[0])}${settings["management.path_prefix"] ?? ""}`,
    metricsUrl: metrics[0] && `${httpUrl(metrics[0])}/metrics`,
  };
}

/** Definitions or a data directory may have the default user with another password. */
function checkLogin({ default_user: name, default_pass: password }: Settings, { broker }: Daemon["node"]): void {
  const user = broker.catalog.user(name);
  if (user && passwordMatches(password, user.passwordHash, user.hashAlgorithm)) return;
  throw new OperatorError(
    `the broker's URL would not log in, since the definitions or the data ${user ? "have another password for" : "lack"} ` +
      `the user ${name}: give a login that works in the settings default_user and default_pass`,
  );
}

function httpUrl(address: HttpAddress): string {
  return `${new URL(address.url).protocol}//${reachable(address)}`;
}

function reachable({ host, port }: Address): string {
  return formatAddress({ host: isWildcard(host) ? "127.0.0.1" : host, port });
}
