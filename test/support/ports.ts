import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * Free ports that stay free while the node that uses one restarts. They lie below the range from which the system
 * gives a port to any socket that asks for none, as those of the tests that run beside this one do.
 */
export async function lastingPorts(count) {
  const ports = [];
  for (let port = randomInt(10_000, 32_000); ports.length < count; port++) {
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(
      () => true,
      () => false,
    );
    if (!isFree) continue;
    await once(server.close(), "close");
    ports.push(port);
  }
  return ports;
}
