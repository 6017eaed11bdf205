import { AmqpClient } from "../../amqp/client/client.ts";
import type { AmqpEndpoint } from "../../amqp/client/endpoint.ts";
import { OperatorError } from "../../platform/operator-error.ts";

/** Opens clients, and ends them all at once: also those that are still connecting. */
export class ClientPool {
  readonly #all: AmqpClient[] = [];
  readonly #onFailure: (error: OperatorError) => void;
  #isAborted = false;

  constructor(onFailure: (error: OperatorError) => void) {
    this.#onFailure = onFailure;
  }

  get blockedCount(): number {
    return this.#all.filter((client) => client.isBlocked).length;
  }

  async open(endpoint: AmqpEndpoint): Promise<AmqpClient> {
    if (this.#isAborted) throw new OperatorError("the run has ended");
    // No heartbeats: they would wait behind the load, and a slow broker is a result, not a failure.
    const client = new AmqpClient(endpoint, { name: "weir perf", heartbeatSeconds: 0, onFailure: this.#onFailure });
    this.#all.push(client);
    await client.open();
    return client;
  }

  abort(): void {
    this.#isAborted = true;
    for (const client of this.#all) client.abort();
  }
}

/** Returns the first item for index 0, the second for 1, and so on round and round. */
export function inTurn<Item>(items: readonly Item[], index: number): Item {
  return items[index % items.length] as Item;
}
