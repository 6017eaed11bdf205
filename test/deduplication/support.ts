import { numbered, publishOne } from "../support/clients.ts";

export const ON = { "x-message-deduplication": true };
export const FOR_AN_HOUR = { ...ON, "x-cache-ttl": 3_600_000 };

/** Takes `[number, key]` pairs, sends them together, and resolves to whether each was acked. */
export function send(channel, pairs, { queue = "q", headers, bodyBytes, ...options } = {}) {
  const optionsFor = (key) => ({
    persistent: true,
    headers: { "x-deduplication-header": key, ...headers },
    ...options,
  });
  return Promise.all(
    pairs.map(([number, key]) => publishOne(channel, queue, numbered(number, bodyBytes), optionsFor(key))),
  );
}

/** Each number with a key of its own. `shift` changes the bodies and not the keys. */
export function keyed(numbers, shift = 0) {
  return numbers.map((number) => [number + shift, `key ${number}`]);
}

export async function figuresOf(broker) {
  return (await broker.api("GET", "/queues/%2F/q")).body.deduplication;
}
