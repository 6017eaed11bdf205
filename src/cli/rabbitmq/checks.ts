// The commands of `rabbitmq-diagnostics` and `rabbitmqctl` that health checks use.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type ExpiryPeriod, expiringWithin } from "../../admin/certificate-expiry.ts";
import { protocolNamed } from "../../admin/listeners.ts";
import { type Address, formatAddress, isWildcard } from "../../platform/network/network.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { UsageError } from "../command-line/flags.ts";
import { printLines } from "../terminal.ts";
import { readArguments, type ToolArguments } from "./arguments.ts";
import { askStatus, type LocalStatus, requireLocal } from "./status-socket.ts";

const CHECK_TIMEOUT_SECONDS = 60;
const WAIT_TIMEOUT_SECONDS = 300;
const WAIT_PERIOD_MS = 100;
const WAITS = ["await_startup", "wait"];

/** Returns the lines to print, or throws an OperatorError. */
type LocalCheck = (status: LocalStatus, given: ToolArguments, signal: AbortSignal) => string[] | Promise<string[]>;

const CHECKS: Readonly<Record<string, LocalCheck>> = {
  ping: () => ["Ping succeeded"],
  status: describe,
  cluster_status: describe,
  check_running: running,
  is_running: running,
  node_health_check: running,
  // A node that serves has all virtual hosts.
  check_virtual_hosts: running,
  await_startup: running,
  wait: running,
  check_local_alarms: (status) => noAlarms(status, ({ name }) => name === status.name, "local"),
  check_alarms: (status) => noAlarms(status, () => true, "local or clusterwide"),
  check_port_listener: (status, { operands: [port] }) => listening(status, "port", port),
  check_protocol_listener: (status, { operands: [protocol] }) =>
    listening(status, "protocol", protocol && protocolNamed(protocol.toLowerCase())),
  check_certificate_expiration: (status, { period }) => noneExpiring(status, period),
  async check_port_connectivity(status, _, signal) {
    running(status);
    await Promise.all(status.listeners.map((address) => reach(address, signal)));
    return [`Successfully connected to ports ${status.listeners.map(({ port }) => port).join(", ")}`];
  },
};

export async function runCheck(args: readonly string[]): Promise<void> {
  const given = readArguments(args, Object.keys(CHECKS));
  const { command, node, timeoutSeconds } = given;
  if (node !== undefined) requireLocal(node);
  const waits = WAITS.includes(command);
  const signal = AbortSignal.timeout(1000 * (timeoutSeconds ?? (waits ? WAIT_TIMEOUT_SECONDS : CHECK_TIMEOUT_SECONDS)));
  for (;;) {
    try {
      return await printLines(await (CHECKS[command] as LocalCheck)(await askStatus(signal, node), given, signal));
    } catch (error) {
      if (!waits || signal.aborted) throw error;
      await sleep(WAIT_PERIOD_MS);
    }
  }
}

function describe(status: LocalStatus): string[] {
  return [
    `Node ${status.name} runs Weir ${status.version}, and ${status.isServing ? "serves" : "does not serve"} clients`,
    `Nodes: ${status.nodes.map(({ name }) => name).join(", ")}`,
    `Alarms: ${alarmsOf(status.nodes).join(", ") || "(none)"}`,
    ...status.listeners.map((listener) => `Listener: ${formatAddress(listener)}, protocol: ${listener.protocol}`),
  ];
}

function running({ name, isServing }: LocalStatus): string[] {
  if (!isServing) throw new OperatorError(`the node ${name} is starting, stopping or cut off`);
  return [`Weir on node ${name} is fully booted and running`];
}

function alarmsOf(nodes: LocalStatus["nodes"]): string[] {
  return nodes.flatMap(({ name, alarms }) => alarms.map((resource) => `${resource} alarm on node ${name}`));
}

function noAlarms(status: LocalStatus, counts: (node: { name: string }) => boolean, scope: string): string[] {
  const alarms = alarmsOf(status.nodes.filter(counts));
  if (alarms.length > 0) throw new OperatorError(alarms.join(", "));
  return [`Node ${status.name} reported no ${scope} alarms`];
}

function noneExpiring({ name, certificates }: LocalStatus, period: ExpiryPeriod): string[] {
  const ends = expiringWithin(certificates, period, Date.now()).map(
    ({ setting, subject, expires_at }) => `${subject} in ${setting} is valid only until ${expires_at}`,
  );
  if (ends.length > 0) throw new OperatorError(ends.join("; "));
  return [`No certificate of node ${name} expires within ${period.within} ${period.unit}`];
}

function listening({ name, listeners }: LocalStatus, field: "port" | "protocol", wanted: string | undefined): string[] {
  if (wanted === undefined) throw new UsageError(`name a ${field}`);
  const found = listeners.map((listener) => String(listener[field]));
  if (found.includes(wanted)) return [`A listener for ${field} ${wanted} is running on node ${name}`];
  throw new OperatorError(`the node ${name} has no listener for ${field} ${wanted}, only for ${found.join(", ")}`);
}

async function reach({ host, port }: Address, signal: AbortSignal): Promise<void> {
  const socket = connect({ host: isWildcard(host) ? "127.0.0.1" : host, port, signal });
  await once(socket, "connect").catch((cause: Error) => {
    throw new OperatorError(`cannot connect to port ${port}: ${cause.message}`, { cause });
  });
  socket.destroy();
}
