import { numbered } from "./clients.ts";
import { standstill } from "./waiting.ts";

/** Far more than the kernel's buffers hold, so only a broker that keeps reading lets a flood get this far. */
const MAX_BYTES = 128 * 1024 * 1024;

/** Publishes numbered messages from a raw client as fast as TCP lets it, with no regard for confirms. */
export class Flood {
  sent = 0;
  #isStopped = false;
  #maxCount;

  constructor(client, routingKey, { bodyBytes = 1000, ...options } = {}) {
    this.#maxCount = MAX_BYTES / bodyBytes;
    const pump = () => {
      let hasRoom = true;
      while (hasRoom && !this.#isStopped && this.sent < this.#maxCount) {
        hasRoom = client.publish(routingKey, numbered(++this.sent, bodyBytes), options);
      }
    };
    client.socket.on("drain", () => setImmediate(pump));
    pump();
  }

  /** Waits until TCP takes nothing more while `otherWork` goes on. Then stops, and returns how many it has sent. */
  async stopWhenPushedBack(otherWork) {
    await standstill(() => this.sent, otherWork);
    this.#isStopped = true;
    if (this.sent >= this.#maxCount) throw new Error("the broker never stopped reading");
    return this.sent;
  }
}
