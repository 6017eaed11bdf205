// The bounds on a node's memory: throughout a run, and at rest.
import { LARGE_CHUNK_BYTES, SMALL_CHUNK_BYTES } from "../../src/platform/chunk-pool.ts";

/** More than the largest message of the simulation, with its frames. */
const MESSAGE_BYTES = 160 * 1024;
/** Pools that the simulation's little traffic fills. */
const TIGHT_BYTES = { outboxes: 2 * SMALL_CHUNK_BYTES, leavingMedium: 1000, windows: 64 * 1024, inboxMedium: 1000 };

/** How far beyond its limit a pool may be, with so many connections. */
function overdraftBytes(name, connectionCount) {
  if (name === "windows") return 0;
  if (name === "outboxes") return LARGE_CHUNK_BYTES + MESSAGE_BYTES + connectionCount * 4 * SMALL_CHUNK_BYTES;
  // A `basic.get` keeps its room until the message is in the outbox.
  if (/^(arriving|leaving)/.test(name)) return 2 * MESSAGE_BYTES;
  return connectionCount * MESSAGE_BYTES;
}

export function watchPools(world, { context, listener }) {
  let mostConnections = 0;
  for (const pool of context.pools.all) {
    if (world.hasTightPools) pool.limitBytes = TIGHT_BYTES[pool.name] ?? pool.limitBytes;
    const add = pool.add.bind(pool);
    pool.add = (bytes) => {
      add(bytes);
      mostConnections = Math.max(mostConnections, listener.connections.size);
      if (bytes <= 0 || !pool.isFull) return;
      world.count("fullPools");
      const isBounded = pool.usedBytes <= pool.limitBytes + overdraftBytes(pool.name, mostConnections);
      world.demand(isBounded, "promise 5", `${pool.name} has ${pool.usedBytes} bytes of ${pool.limitBytes}`);
    };
  }
}

/** Names what a node at rest has not given back, if anything. */
export function leakedPool({ context, broker, listener }) {
  if (broker.budget.usedBytes > 0) return "the budget";
  const channels = [...listener.connections].flatMap((connection) => connection.channels);
  // An idle consumer keeps its window.
  const hasConsumers = channels.some(({ deliveries }) => deliveries.consumers.size > 0);
  return context.pools.all.find(({ name, usedBytes }) => usedBytes > 0 && !(name === "windows" && hasConsumers))?.name;
}
