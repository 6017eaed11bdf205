import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { readExpiration } from "../../amqp/expiration.ts";
import { PropertyScan } from "../../amqp/properties.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import type { Cause } from "../../flow/holds.ts";
import type { Share } from "../../flow/share.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { NO_TTL } from "../../queue/state/batch.ts";
import type { Caller } from "../access/caller.ts";
import { dueAtMsOf } from "../delays/delivery-time.ts";
import type { Publication, Slice } from "./publication.ts";
import { QueueSenders } from "./queue-senders.ts";
import { REPLY_PREFIX, REPLY_TO } from "./replies.ts";
import { Router } from "./router.ts";

const scan = new PropertyScan();
const traits = {
  persistent: false,
  priority: undefined as number | undefined,
  ttlMs: NO_TTL,
  isDeadLetter: false,
  dueAtMs: undefined as number | undefined,
};
const REPLY_TO_BYTES: Buffer = Buffer.from(REPLY_TO);
const REPLIES = { label: "direct replies to other nodes" };

/** One channel's way in: checks a message, finds its queues, and hands it to the channel's `QueueSenders`. */
export class Publisher {
  readonly senders: QueueSenders;
  publishedCount = 0;
  /** Where replies go, while the channel consumes them directly. */
  replyName: string | undefined;
  readonly #caller: Caller;
  readonly #share: Share;
  readonly #router: Router;

  /** `share` is the connection's. Each copy of a message counts against it, so a wide fan-out gets fewer turns. */
  constructor(caller: Caller, share: Share, blockChanged: () => void) {
    this.senders = new QueueSenders(caller.broker, share.stuckAccounts, blockChanged);
    this.#caller = caller;
    this.#share = share;
    this.#router = new Router(caller.broker.groups, caller.broker.counters, caller);
  }

  /** Returns whether the message has somewhere to go. */
  publish(message: Publication): boolean {
    const { counters } = this.#caller.broker;
    const queues = this.check(message);
    const { exchangeCounts } = this.#router;
    exchangeCounts.received++;
    exchangeCounts.routed += queues.length;
    this.senders.send(queues, message, traits);
    if (queues.length > 1) this.#share.add((queues.length - 1) * message.sizeBytes);
    this.#share.destination = queues[0];
    this.publishedCount++;
    counters.received++;
    counters.routed += queues.length;
    counters.messageBytes.observe(message.body.length);
    if (queues.length > 0 || this.#sendAsReply(message)) return true;
    counters[message.mandatory ? "unroutableReturned" : "unroutableDropped"]++;
    return false;
  }

  /**
   * Throws what publishing would throw, and returns the message's queues. It may replace the message's properties, to
   * fill in a direct reply-to name or to take out `BCC`.
   */
  check(message: Publication): readonly QueueClient[] {
    const { properties } = message;
    scan.scan(properties.bytes, properties.start, properties.end);
    if (scan.replyToAt !== -1 && isText(properties.bytes, scan.replyToAt, REPLY_TO_BYTES)) {
      this.#nameReplyTo(properties);
    }
    if (scan.userIdAt !== -1) this.#checkUserId(properties.bytes, scan.userIdAt);
    traits.persistent = scan.persistent;
    traits.priority = scan.priority;
    traits.ttlMs = scan.expirationAt === -1 ? NO_TTL : readExpiration(properties.bytes, scan.expirationAt);
    traits.dueAtMs = scan.hasDeliveryTime ? dueAtMsOf(message, this.#caller.broker) : undefined;
    return this.#router.route(message, scan);
  }

  /**
   * For a large message whose body is still to come. Returns the stuck queue that it should wait for unread, if any.
   */
  gateAhead(message: Publication, wake: () => void): Cause | undefined {
    const { budget } = this.#caller.broker;
    if (budget.pooledBytes === 0) return undefined;
    for (const queue of this.queuesAhead(message) ?? []) {
      const cause = budget.find(queue)?.gate(wake);
      if (cause) return cause;
    }
    return undefined;
  }

  /**
   * The queues that a message whose body is still to come would go to. Undefined if it will be refused once it is
   * whole.
   */
  queuesAhead(message: Publication): readonly QueueClient[] | undefined {
    try {
      // A copy, since routing may change the properties.
      return this.check(message.clone());
    } catch (error) {
      rethrowUnlessRefusal(error);
      return undefined;
    }
  }

  #nameReplyTo(properties: Slice): void {
    if (this.replyName === undefined) throw new AmqpError("PRECONDITION_FAILED", "fast reply consumer does not exist");
    const list = PropertyList.decode(properties.bytes.subarray(properties.start, properties.end));
    list.setText("replyTo", this.replyName);
    const bytes = list.encode();
    properties.set(bytes, 0, bytes.length);
    scan.scan(bytes, 0, bytes.length);
  }

  #sendAsReply(message: Publication): boolean {
    const { bytes, start, end } = message.address;
    const name = bytes[start] === 0 ? bytes.toString("latin1", start + 2, end) : "";
    if (!name.startsWith(REPLY_PREFIX)) return false;
    const { broker, vhost } = this.#caller;
    const { sizeBytes } = message;
    const account = broker.budget.open(REPLIES);
    this.senders.charge(account, sizeBytes);
    void broker.replies.send(vhost.name, name, message.toView()).then(() => account.giveBack(sizeBytes));
    return true;
  }

  #checkUserId(bytes: Buffer, at: number): void {
    const claimed = bytes.toString("utf8", at + 1, at + 1 + (bytes[at] as number));
    const { name, tags } = this.#caller.user;
    if (claimed === name || tags.includes("impersonator")) return;
    throw new AmqpError(
      "PRECONDITION_FAILED",
      `user_id property set to '${claimed}' but authenticated user was '${name}'`,
    );
  }
}

function isText(bytes: Buffer, at: number, text: Buffer): boolean {
  return bytes[at] === text.length && text.compare(bytes, at + 1, at + 1 + text.length) === 0;
}
