import { AmqpError } from "../amqp/errors.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { hashPassword, passwordMatches, SALT_BYTES } from "../catalog/passwords.ts";
import { argumentsWithoutEffect } from "../catalog/queue-arguments.ts";
import type { QueueRecord, QueueType, UserRecord } from "../catalog/records.ts";
import type { Groups } from "../groups/groups.ts";
import type { Logger } from "../platform/logger.ts";
import type { Random } from "../platform/random.ts";
import { Counters } from "./counters.ts";
import type { LaneTerms } from "./lane.ts";

export interface BrokerOptions {
  readonly groups: Groups;
  readonly random: Random;
  readonly logger: Logger;
  readonly laneTerms: LaneTerms;
  readonly defaultQueueType: QueueType;
  readonly isGuestLoopbackOnly: boolean;
}

export interface Credentials {
  readonly name: string;
  readonly password: string | Buffer;
}

const GENERATED_NAME_BYTES = 16;

/** What all of a node's clients share, whatever protocol they speak. */
export class Broker {
  readonly options: BrokerOptions;
  readonly groups: Groups;
  readonly counters = new Counters();
  readonly #warnedOf = new Set<string>();

  constructor(options: BrokerOptions) {
    this.options = options;
    this.groups = options.groups;
    for (const queue of this.catalog.queues()) this.warnOfIdleArguments(queue);
  }

  get catalog(): Catalog {
    return this.groups.catalog;
  }

  /** Gives a blank catalog its first vhost and user. */
  async furnish(vhost: string, { name, password }: Credentials): Promise<void> {
    if (!this.catalog.isBlank) return;
    const passwordHash = hashPassword(password, this.options.random.bytes(SALT_BYTES));
    // Proposed together, they share a flush, so a crash leaves both or neither.
    await Promise.all([
      this.groups.change({ kind: "add-vhost", name: vhost }),
      this.groups.change({ kind: "put-user", name, tags: ["administrator"], passwordHash }),
    ]);
  }

  /** The error's text is for the log. A client learns only that it was refused. */
  authenticate({ name, password }: Credentials, isLoopback: boolean): UserRecord {
    const user = this.catalog.user(name);
    // An unknown user costs a hash too, so that timing does not tell who exists.
    if (!passwordMatches(password, user?.passwordHash ?? "") || !user) {
      throw new AmqpError("ACCESS_REFUSED", `user '${name}' - invalid credentials`);
    }
    if (name === "guest" && this.options.isGuestLoopbackOnly && !isLoopback) {
      throw new AmqpError("ACCESS_REFUSED", "user 'guest' can only connect via localhost");
    }
    return user;
  }

  generateName(prefix: string): string {
    return prefix + this.options.random.bytes(GENERATED_NAME_BYTES).toString("base64url");
  }

  /** Once for each argument, since some programs declare such queues by the thousand. */
  warnOfIdleArguments(queue: QueueRecord): void {
    for (const argument of argumentsWithoutEffect(queue)) {
      if (this.#warnedOf.has(argument)) continue;
      this.#warnedOf.add(argument);
      const fields = { argument, vhost: queue.vhost, queue: queue.name };
      this.options.logger.warn(fields, "this queue argument is stored but has no effect yet, on any queue");
    }
  }
}
