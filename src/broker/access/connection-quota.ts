import { AmqpError } from "../../amqp/errors.ts";
import { limitOf } from "../../catalog/limits.ts";
import type { UserRecord, VhostRecord } from "../../catalog/records.ts";
import type { ClusterCounts, Limit } from "./cluster-counts.ts";

/** What one connection takes of its user's and its vhost's limits. A check answers a promise only if it must wait. */
export class ConnectionQuota {
  readonly #clusterCounts: ClusterCounts;
  readonly #tallies: Readonly<Record<"vhost" | "user" | "channels", string>>;
  #isTaken = false;
  #channelCount = 0;

  constructor(clusterCounts: ClusterCounts, user: string, vhost: string) {
    this.#clusterCounts = clusterCounts;
    this.#tallies = { vhost: `vhost ${vhost}`, user: `user ${user}`, channels: `channels ${user}` };
  }

  /** Stays taken until `vacate`, also if it is refused. */
  take(user: UserRecord, vhost: VhostRecord): Promise<void> | undefined {
    this.#isTaken = true;
    this.#addConnections(1);
    return this.#clusterCounts.check([
      limit(
        this.#tallies.vhost,
        limitOf(vhost, "max-connections"),
        (max) =>
          `access to vhost '${vhost.name}' refused for user '${user.name}': connection limit (${max}) is reached`,
      ),
      limit(
        this.#tallies.user,
        limitOf(user, "max-connections"),
        (max) => `connection refused for user '${user.name}': user connection limit (${max}) is reached`,
      ),
    ]);
  }

  /** The channel that was added last is among those counted. */
  checkChannels(user: UserRecord): Promise<void> | undefined {
    const explain = (max: number): string =>
      `number of channels opened for user '${user.name}' has reached the maximum allowed user limit of (${max})`;
    return this.#clusterCounts.check([limit(this.#tallies.channels, limitOf(user, "max-channels"), explain)]);
  }

  addChannels(amount: number): void {
    if (!this.#isTaken) return;
    this.#channelCount += amount;
    this.#clusterCounts.add(this.#tallies.channels, amount);
  }

  vacate(): void {
    if (!this.#isTaken) return;
    this.addChannels(-this.#channelCount);
    this.#addConnections(-1);
    this.#isTaken = false;
  }

  #addConnections(amount: number): void {
    this.#clusterCounts.add(this.#tallies.vhost, amount);
    this.#clusterCounts.add(this.#tallies.user, amount);
  }
}

function limit(tally: string, max: number, explain: (max: number) => string): Limit {
  return { tally, max, refusal: () => new AmqpError("NOT_ALLOWED", explain(max)) };
}
