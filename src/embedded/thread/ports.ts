import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { OperatorError } from "../../platform/operator-error.ts";
import { namedListeners } from "../../settings/listeners.ts";
import type { Settings } from "../../settings/schema.ts";

const LOWEST_PORT = 10_000;
const HIGHEST_FIRST_PORT = 32_000;

/**
 * Free ports that stay free while the node that uses one restarts. They lie below the range from which the system gives
 * a port to any socket that asks for none.
 */
export async function lastingPorts(count: number): Promise<number[]> {
  const ports: number[] = [];
  for (let port = randomInt(LOWEST_PORT, HIGHEST_FIRST_PORT); ports.length < count; port++) {
    if (await isFree(port)) ports.push(port);
  }
  return ports;
}

/** Gives each port 0 a number, so that the nodes' URLs hold across restarts. */
export async function withLastingPorts(nodes: readonly Settings[]): Promise<Settings[]> {
  const choices = nodes.map((settings) => ({
    settings,
    listeners: [...namedListeners(settings, "tcp"), ...namedListeners(settings, "ssl")].filter(([, { port }]) => !port),
    portKeys: Object.entries(settings).flatMap(([key, value]) => (key.endsWith(".port") && value === 0 ? key : [])),
  }));
  const ports = await lastingPorts(choices.flatMap(({ listeners, portKeys }) => [...listeners, ...portKeys]).length);
  return choices.map(({ settings, listeners, portKeys }) => ({
    ...settings,
    ...Object.fromEntries(listeners.map(([key, address]) => [key, { ...address, port: ports.shift() }])),
    ...Object.fromEntries(portKeys.map((key) => [key, ports.shift()])),
  }));
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    // Windows refuses the ports that it has reserved.
    if (code === "EADDRINUSE" || code === "EACCES") return false;
    throw new OperatorError(`cannot find a free port: ${message}`, { cause });
  }
  await once(server.close(), "close");
  return true;
}
