import { numbered } from "../support/clients.ts";

/** Neighbours differ in their expiration, so each is a batch and an entry of its own. */
export function publishUnbatched(channel, queue, numbers, bodyBytes = 0) {
  for (const number of numbers) {
    channel.sendToQueue(queue, numbered(number, bodyBytes), { persistent: true, expiration: 1e8 + (number % 2) });
  }
  return channel.waitForConfirms();
}
