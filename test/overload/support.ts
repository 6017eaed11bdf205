import { expect } from "vitest";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";
import { eventually } from "../support/waiting.ts";

export const [KiB, MiB] = [2 ** 10, 2 ** 20];
/** The smallest pools that there are. */
export const SMALL_NODE = { "vm_memory_high_watermark.absolute": 64 * MiB };
const FRAME_BYTES = 64 * KiB;

/** The frames of a transient message. */
export function framesOf(body, channel = 1, fields = { routingKey: "q" }) {
  const frames = [methodFrame(channel, "basic.publish", fields), headerFrame(channel, body.length)];
  for (let at = 0; at < body.length; at += FRAME_BYTES)
    frames.push(bodyFrame(channel, body.subarray(at, at + FRAME_BYTES)));
  return frames;
}

export function usedBytes(broker, pool) {
  return broker.metric("weir_pool_used_bytes", { pool });
}

export function untilUsed(broker, pool, leastBytes = 1) {
  return eventually(async () => expect(await usedBytes(broker, pool), pool).toBeGreaterThanOrEqual(leastBytes));
}

export function untilEmpty(broker, pool) {
  return broker.untilMetric("weir_pool_used_bytes", 0, { pool });
}

/** A client that sends the method, and reads nothing from then on. */
export async function stalled(broker, name, fields) {
  const client = await broker.raw();
  client.socket.pause();
  client.send(name, fields);
  return client;
}
