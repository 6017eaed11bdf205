import { AmqpError } from "../../amqp/errors.ts";
import { limitOf } from "../../catalog/limits.ts";
import type { VhostRecord } from "../../catalog/records.ts";
import type { ClusterCounts, CountLimit } from "./cluster-counts.ts";
import type { Principal } from "./principal.ts";

/** What one connection takes of its user's and its vhost's limits. A check returns a promise only if it must ask other nodes. */
export class ConnectionQuota {
  readonly #clusterCounts: ClusterCounts;
  readonly #counters: Readonly<Record<"vhost" | "user" | "channels", string>>;
  #isTaken = false;
  #channelCount = 0;

  constructor(clusterCounts: ClusterCounts, user: string, vhost: string) {
    this.#clusterCounts = clusterCounts;
    this.#counters = { vhost: `vhost ${vhost}`, user: `user ${user}`, channels: `channels ${user}` };
  }

  /** Counts the connection and checks the limits. It counts until `vacate`, even if the check fails. */
  take(user: Principal, vhost: VhostRecord): Promise<void> | undefined {
    this.#isTaken = true;
    this.#addConnections(1);
    return this.#clusterCounts.check([
      limit(
        this.#counters.vhost,
        limitOf(vhost, "max-connections"),
        (max) =>
          `access to vhost '${vhost.name}' refused for user '${user.name}': connection limit (${max}) is reached`,
      ),
      limit(
        this.#counters.user,
        limitOf(user, "max-connections"),
        (max) => `connection refused for user '${user.name}': user connection limit (${max}) is reached`,
      ),
    ]);
  }

  /** The channel that was added last is among those counted. */
  checkChannels(user: Principal): Promise<void> | undefined {
    const explain = (max: number): string =>
      `number of channels opened for user '${user.name}' has reached the maximum allowed user limit of (${max})`;
    return this.#clusterCounts.check([limit(this.#counters.channels, limitOf(user, "max-channels"), explain)]);
  }

  addChannels(amount: number): void {
    if (!this.#isTaken) return;
    this.#channelCount += amount;
    this.#clusterCounts.add(this.#counters.channels, amount);
  }

  vacate(): void {
    if (!this.#isTaken) return;
    this.addChannels(-this.#channelCount);
    this.#addConnections(-1);
    this.#isTaken = false;
  }

  #addConnections(amount: number): void {
    this.#clusterCounts.add(this.#counters.vhost, amount);
    this.#clusterCounts.add(this.#counters.user, amount);
  }
}

function limit(counter: string, max: number, explain: (max: number) => string): CountLimit {
  return { counter, max, refusal: () => new AmqpError("NOT_ALLOWED", explain(max)) };
}
