import { vi } from "vitest";
import { BatchBuilder } from "../../src/broker/publish/batch-builder.ts";
import { BatchMerger } from "../../src/groups/client/batch-merger.ts";
import { numbered } from "../support/clients.ts";

/** Each is a batch and an entry of its own, as from a slow publisher, but without the wait. */
export async function publishUnbatched(channel, queue, numbers, bodyBytes = 0, options = {}) {
  const { add } = BatchMerger.prototype;
  const mocks = [
    vi.spyOn(BatchBuilder.prototype, "takes").mockReturnValue(false),
    vi.spyOn(BatchMerger.prototype, "add").mockImplementation(function (part) {
      add.call(this, part);
      this.flush();
    }),
  ];
  for (const number of numbers)
    channel.sendToQueue(queue, numbered(number, bodyBytes), { persistent: true, ...options });
  await channel.waitForConfirms();
  for (const mock of mocks) mock.mockRestore();
}
