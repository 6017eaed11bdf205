import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { OperatorError } from "../platform/operator-error.ts";
import type { Random } from "../platform/random.ts";
import { HTTP_PORT_KEYS, namedListeners } from "../settings/listeners.ts";
import type { Settings } from "../settings/schema.ts";

const LOOPBACK = "127.0.0.1";
const SECRET_BYTES = 32;
const MAX_PORT = 65_535;

/**
 * The settings of `count` nodes in one process: n1, n2 and so on, on consecutive ports and in folders of the data
 * directory. Only they use their peer ports, so those are any free ones, with a new secret at each start.
 */
export async function localCluster(
  settings: Settings,
  count: number,
  random: Random,
  findPorts: (count: number) => Promise<number[]> = freePorts,
): Promise<Settings[]> {
  if (settings.peers)
    throw new OperatorError("--nodes makes a cluster of its own, and does not go with --peers or cluster_formation");
  const ports = await findPorts(count);
  const peers = ports.map((port, i) => ({ name: `n${i + 1}`, host: LOOPBACK, port }));
  const secret = random.bytes(SECRET_BYTES).toString("hex");
  const listeners = [...namedListeners(settings, "tcp"), ...namedListeners(settings, "ssl")];
  return peers.map(({ name }, i) => {
    const next = (port: number): number => {
      if (port + i <= MAX_PORT) return port && port + i;
      throw new OperatorError(`${count} nodes need consecutive ports, and ${port} is too high for that`);
    };
    return {
      ...settings,
      peers,
      node_name: name,
      cluster_secret: secret,
      data_dir: join(settings.data_dir, name),
      ...Object.fromEntries(listeners.map(([key, address]) => [key, { ...address, port: next(address.port) }])),
      ...Object.fromEntries(HTTP_PORT_KEYS.map((key) => [key, settings[key] && next(settings[key])])),
    };
  });
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
