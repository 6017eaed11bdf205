import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import type { QueueAccount } from "../../flow/budget.ts";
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
import { type ReusedTraits, reusedTraits } from "./traits.ts";

const traits: ReusedTraits = reusedTraits({ persistent: false, isDeadLetter: false });
const REPLY_TO_BYTES: Buffer = Buffer.from(REPLY_TO);
const REPLIES = { label: "direct replies to other nodes" };

/** A message names another user than the one who publishes it. */
export class ForeignUserId extends AmqpError {
  constructor(claimed: string, name: string) {
    super("PRECONDITION_FAILED", `user_id property set to '${claimed}' but authenticated user was '${name}'`);
  }
}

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
  constructor(caller: Caller, share: Share, blockChanged: () => void, stuck: Set<QueueAccount> = share.stuckAccounts) {
    this.senders = new QueueSenders(caller.broker, stuck, blockChanged);
    this.#caller = caller;
    this.#share = share;
    this.#router = new Router(caller.broker.groups, caller.broker.counters, caller);
  }

  /** Returns whether the message has somewhere to go. */
  publish(message: Publication): boolean {
    const counters = this.#caller.messageCounters;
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
    let scan = message.scan();
    if (scan.repliesTo(properties.bytes, REPLY_TO_BYTES)) {
      this.#nameReplyTo(properties);
      scan = message.scan();
    }
    const userId = scan.userIdIn(properties.bytes);
    if (userId !== undefined) this.#checkUserId(userId);
    traits.persistent = scan.persistent;
    traits.priority = scan.priority;
    traits.ttlMs = scan.ttlMsIn(properties.bytes) ?? NO_TTL;
    traits.dueAtMs = scan.hasDeliveryTime ? dueAtMsOf(message, this.#caller.broker) : undefined;
    return this.#router.route(message, scan.hasRoutingHeaders);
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
    const list = PropertyList.decode(properties.view);
    list.setText("replyTo", this.replyName);
    properties.set(list.encode());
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

  #checkUserId(claimed: string): void {
    const { name, tags } = this.#caller.user;
    if (claimed !== name && !tags.includes("impersonator")) throw new ForeignUserId(claimed, name);
  }
}
