import { rethrowUnlessRefusal } from "../../../amqp/errors.ts";
import type { AttachFrame, Terminus } from "../../../amqp10/frames/performatives.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import { Publisher } from "../../../broker/publish/publisher.ts";
import type { QueueSenders } from "../../../broker/publish/queue-senders.ts";
import { REPLY_PREFIX } from "../../../broker/publish/replies.ts";
import { requireQueue } from "../../../catalog/lookups.ts";
import { HELD_BY_BUDGET, HELD_BY_FAN_OUT } from "../../../flow/budget.ts";
import { type Cause, Holds } from "../../../flow/holds.ts";
import type { Demand } from "../../../flow/link-credit.ts";
import type { NodeAddress } from "../addresses.ts";
import { isAboutAccess } from "../errors.ts";
import { IncomingLink } from "./incoming.ts";
import type { LinkHost } from "./link.ts";
import { deleted, LinkNode } from "./nodes.ts";
import { Target } from "./target.ts";

const NOT_FOUND = 404;
/** How much of the pool `stuck` may be used before a transfer for a stuck queue holds its connection. */
const STUCK_PART = { heavy: 0.5, light: 0.75 } as const;

/** A link on which the client publishes. Its credit is the end of the chain of gates that begins at the disk. */
export class PublishingLink extends IncomingLink {
  override readonly holds: Holds;
  readonly #publisher: Publisher;
  readonly #node: LinkNode;
  #target = new Target(undefined);
  /** Whether the budget has withheld the credit that is now due. */
  #isContended = false;
  /** Whether its next transfer waits in the socket. */
  #holdsConnection = false;

  constructor(session: LinkHost, handle: number, request: AttachFrame) {
    super(session, handle, request);
    const { caller, share, context } = session.connection;
    this.holds = new Holds(context.linkHolds);
    this.#node = new LinkNode(session);
    // Its stuck queues are its own, so that they hold no other link of the connection.
    this.#publisher = new Publisher(caller, share, this.reviewCredit, new Set());
    if (this.settleMode !== "settled") this.senders.receipts = this.outcomes;
  }

  get senders(): QueueSenders {
    return this.#publisher.senders;
  }

  /**
   * What is within its credit is taken even for a stuck queue, while the pool for that has room. Part of the pool is kept
   * for light connections, so that another's large messages do not hold them.
   */
  gate(): Cause | undefined {
    if (this.senders.spreading) return HELD_BY_FAN_OUT;
    const { context, share, wake } = this.session.connection;
    const { usedBytes, limitBytes } = context.pools.stuck;
    const hasRoom =
      usedBytes < STUCK_PART.heavy * limitBytes || (share.isLight && usedBytes < STUCK_PART.light * limitBytes);
    const cause = hasRoom ? undefined : this.#gateStuck(wake);
    if (cause || this.#holdsConnection) {
      this.#holdsConnection = cause !== undefined;
      this.#setHold(cause);
    }
    return cause;
  }

  override tick(): void {
    if (this.queue?.isGone) this.fail(deleted(this.queue));
  }

  protected async open(asked: Terminus): Promise<void> {
    const isAnonymous = asked.address === undefined && !asked.isDynamic;
    const { address, terminus } = isAnonymous ? { address: undefined, terminus: asked } : await this.#node.find(asked);
    if (address) await this.#check(address);
    this.#target = new Target(address);
    this.addressBytes = this.#target.addressBytes;
    if (this.answer(terminus)) this.reviewCredit();
  }

  protected received(message: Publication, isSettled: boolean): void {
    const { counts, connection } = this.session;
    message.mandatory = !isSettled;
    if (this.queue?.isGone) throw deleted(this.queue);
    try {
      this.#target.address(message);
      const isRouted = this.#publisher.publish(message);
      counts.publishedCount++;
      if (!isRouted) counts[isSettled ? "droppedCount" : "returnedCount"]++;
      this.outcomes.published(isRouted);
    } catch (error) {
      rethrowUnlessRefusal(error);
      // What is wrong with one message fails only that, if the client can be told. A link to an exchange ends with it.
      const isExchangeGone = !this.#target.isAnonymous && error.replyCode === NOT_FOUND;
      if (isExchangeGone) this.outcomes.released();
      if (isSettled || isExchangeGone || isAboutAccess(error)) throw error;
      this.outcomes.rejected(error);
    }
    void this.senders.spreading?.then(connection.wake);
  }

  protected get demand(): Demand {
    const { context, share } = this.session.connection;
    const isContended = this.#isContended || context.scheduler.isCrowded;
    this.#isContended = false;
    if (share.isLight) return "quiet";
    return isContended ? "contended" : "busy";
  }

  protected isCreditWithheld(): boolean {
    const cause = this.session.connection.context.alarms.cause ?? this.#gateCredit();
    this.#setHold(cause);
    return cause !== undefined;
  }

  override settleDown(): Promise<void> {
    return this.senders.allArrived();
  }

  protected override async close(): Promise<void> {
    this.holds.set(undefined);
    this.session.holdChanged(this);
    await Promise.all([super.close(), this.#node.close()]);
  }

  /** Throws unless the user may publish there. */
  async #check(address: NodeAddress): Promise<void> {
    const { caller } = this.session.connection;
    const { broker, vhost } = caller;
    const { name } = address;
    caller.exchangeFor(address.kind === "queue" ? "" : name);
    if (address.kind === "exchange") return;
    if (name.startsWith(REPLY_PREFIX) && (await broker.replies.exists(vhost.name, name))) return;
    this.queue = broker.groups.clientOf(requireQueue(vhost, name));
  }

  #gateCredit(): Cause | undefined {
    const cause = this.senders.blockedBy ?? this.#gateStuck(this.reviewCredit);
    const { context, share } = this.session.connection;
    const { budget } = context.broker;
    if (cause || !budget.isSpent || share.isLight) return cause;
    this.#isContended = true;
    budget.onceRoom(this.reviewCredit);
    return HELD_BY_BUDGET;
  }

  /** A link to a queue is stopped also if it is others who have found that stuck. */
  #gateStuck(wake: () => void): Cause | undefined {
    const { budget } = this.session.connection.context.broker;
    return this.senders.gate(wake) ?? (this.queue && budget.find(this.queue)?.gate(wake));
  }

  #setHold(cause: Cause | undefined): void {
    if (!cause && !this.holds.current) return;
    this.holds.set(cause);
    this.session.holdChanged(this);
  }
}
