import { rethrowUnlessRefusal } from "../../../amqp/errors.ts";
import type { Terminus } from "../../../amqp10/frames/performatives.ts";
import { addressOfQueueName } from "../../../amqp10/message/queue-address.ts";
import type { Caller, QueueRequest } from "../../../broker/access/caller.ts";
import { hasAllItsQueues } from "../../../catalog/lookups.ts";
import { GONE, type QueueClient } from "../../../groups/client/queue-client.ts";
import { type NodeAddress, parseAddress } from "../addresses.ts";
import { EndpointError, isAboutAccess } from "../errors.ts";
import type { LinkHost } from "./link.ts";

const TEMPORARY_QUEUE = "temporary-queue";
const TEMPORARY: QueueRequest = {
  name: "",
  namePrefix: "amq.dyn-",
  durable: false,
  autoDelete: false,
  exclusive: true,
  arguments: new Map(),
};

/** The queue or exchange that a link is attached to, and the terminus that tells the client so. */
export interface FoundNode {
  readonly address: NodeAddress;
  readonly terminus: Terminus;
}

/** Finds what one link's terminus names, and declares the queue that it asks for. A temporary one ends with the link. */
export class LinkNode {
  readonly #caller: Caller;
  readonly #session: LinkHost;
  #temporary: Promise<QueueClient> | undefined;

  constructor(session: LinkHost) {
    this.#session = session;
    this.#caller = session.connection.caller;
  }

  async find(terminus: Terminus): Promise<FoundNode> {
    if (terminus.isDynamic) return this.#makeDynamic(terminus);
    const address = parseAddress(terminus.address ?? "");
    if (!address) throw invalidAddress(terminus);
    if (this.#exists(address)) return { address, terminus };
    // A client need not wait for the answer to a declare before it attaches.
    await this.#session.requestsDone();
    if (address.kind === "queue" && address.declares && !this.#exists(address)) {
      const durable = terminus.durable > 0;
      await this.#declare({ name: address.name, durable, autoDelete: false, exclusive: false, arguments: new Map() });
    }
    return { address, terminus };
  }

  /** Returns the name of a temporary queue that is bound to the exchange. */
  async subscribe(source: string, routingKey: string): Promise<string> {
    const destination = await this.#makeTemporary();
    const ends = { source, destination, destinationKind: "queue" } as const;
    await this.#caller.changeBinding({ ...ends, kind: "bind", routingKey, arguments: new Map() });
    return destination;
  }

  /** If the queue cannot be deleted now, it still goes with its connection. */
  async close(): Promise<void> {
    await this.#temporary?.then((queue) => this.#caller.deleteOwn(queue)).catch(rethrowUnlessRefusal);
  }

  #exists({ kind, name }: NodeAddress): boolean {
    const { queues, exchanges } = this.#caller.vhost;
    return (kind === "queue" ? queues : exchanges).has(name);
  }

  async #makeDynamic(terminus: Terminus): Promise<FoundNode> {
    if (!terminus.capabilities.includes(TEMPORARY_QUEUE)) {
      throw new EndpointError("link", "not-implemented", `a dynamic terminus needs the capability ${TEMPORARY_QUEUE}`);
    }
    const name = await this.#makeTemporary();
    return {
      address: { kind: "queue", name, declares: false },
      terminus: dynamicTerminus(terminus, name, TEMPORARY_QUEUE),
    };
  }

  async #makeTemporary(): Promise<string> {
    this.#temporary = this.#declare(TEMPORARY);
    return (await this.#temporary).record.name;
  }

  async #declare(request: QueueRequest): Promise<QueueClient> {
    for (;;) {
      const declared = await this.#caller.declareQueue(request).catch((error: unknown) => {
        rethrowUnlessRefusal(error);
        const isOverLimit = !isAboutAccess(error) && hasAllItsQueues(this.#caller.vhost);
        throw isOverLimit ? new EndpointError("link", "resource-limit-exceeded", error.explanation) : error;
      });
      if (declared !== GONE) return declared.queue;
    }
  }
}

export function dynamicTerminus(asked: Terminus, queueName: string, capability: string): Terminus {
  const lifetime = { durable: 0, expiryPolicy: "link-detach", timeoutSeconds: 0 };
  return { ...asked, ...lifetime, address: addressOfQueueName(Buffer.from(queueName)), capabilities: [capability] };
}

export function invalidAddress({ address }: Terminus): EndpointError {
  return new EndpointError("link", "invalid-field", `'${address ?? ""}' is no address for such a link`);
}

export function deleted(queue: QueueClient): EndpointError {
  return new EndpointError("link", "resource-deleted", `${queue.label} has been deleted`);
}
