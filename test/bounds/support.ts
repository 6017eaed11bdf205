import { vi } from "vitest";
import { BatchBuilder } from "../../src/groups/client/batch-builder.ts";
import { numbered } from "../support/clients.ts";

/** Each is a batch and an entry of its own, as from a slow publisher, but without the wait. */
export async function publishUnbatched(channel, queue, numbers, bodyBytes = 0, options = {}) {
  const takes = vi.spyOn(BatchBuilder.prototype, "takes").mockReturnValue(false);
  for (const number of numbers)
    channel.sendToQueue(queue, numbered(number, bodyBytes), { persistent: true, ...options });
  await channel.waitForConfirms();
  takes.mockRestore();
}
