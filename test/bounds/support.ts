import { vi } from "vitest";
import { Parcel } from "../../src/broker/parcel.ts";
import { Coalescer } from "../../src/groups/coalescer.ts";
import { numbered } from "../support/clients.ts";

/** Each is a batch and an entry of its own, as from a slow publisher, but without the wait. */
export async function publishUnbatched(channel, queue, numbers, bodyBytes = 0, options = {}) {
  const { add } = Coalescer.prototype;
  const mocks = [
    vi.spyOn(Parcel.prototype, "takes").mockReturnValue(false),
    vi.spyOn(Coalescer.prototype, "add").mockImplementation(function (part) {
      add.call(this, part);
      this.flush();
    }),
  ];
  for (const number of numbers)
    channel.sendToQueue(queue, numbered(number, bodyBytes), { persistent: true, ...options });
  await channel.waitForConfirms();
  for (const mock of mocks) mock.mockRestore();
}
