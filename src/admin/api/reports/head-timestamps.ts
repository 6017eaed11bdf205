import { PropertyList } from "../../../amqp/property-list.ts";
import type { QueueReplica } from "../../../groups/queue-replica.ts";
import { Cursor } from "../../../queue/leader/cursor.ts";
import type { Level } from "../../../queue/state/level.ts";
import { rankOf } from "../../../queue/state/priorities.ts";
import { behaviourOf } from "../../../queue/types.ts";
import type { NodeView } from "../../node-view.ts";
import { within } from "../../within.ts";

/** A slow disk must not make a node seem silent. What is read too late is there for the next report. */
const DISK_TIMEOUT_MS = 250;

interface OldestMessage {
  readonly level: Level;
  readonly id: number;
}

/** The `timestamp` of each queue's oldest message, ready or not, of the highest priority. It is read once, when asked for. */
export class HeadTimestamps {
  readonly #node: NodeView;
  readonly #known = new WeakMap<QueueReplica, { id: number; timestamp: bigint | undefined }>();
  /** Heads are read from the disk one at a time, however many ask. */
  #reading: Promise<void> = Promise.resolve();
  readonly #awaited = new WeakSet<QueueReplica>();

  constructor(node: NodeView) {
    this.#node = node;
  }

  /** Reads the heads that are not in memory. */
  async load(replicas: readonly QueueReplica[]): Promise<void> {
    const missing = replicas.filter((replica) => this.#unreadHead(replica));
    if (missing.length === 0) return;
    for (const replica of missing) {
      if (this.#awaited.has(replica)) continue;
      this.#awaited.add(replica);
      this.#reading = this.#reading.then(() => this.#read(replica));
    }
    await within(this.#node, DISK_TIMEOUT_MS, this.#reading);
  }

  of(replica: QueueReplica): bigint | undefined {
    return this.#unreadHead(replica) ? undefined : this.#known.get(replica)?.timestamp;
  }

  async #read(replica: QueueReplica): Promise<void> {
    const head = this.#unreadHead(replica);
    if (head) {
      // The body is sure to be in the cache only during the callback.
      await new Promise((resolve) => head.level.loadBodies(head.id, () => resolve(this.#unreadHead(replica)), 0));
    }
    this.#awaited.delete(replica);
  }

  /** Notes the head's timestamp if that takes no disk, and otherwise returns the head. */
  #unreadHead(replica: QueueReplica): OldestMessage | undefined {
    const head = headOf(replica);
    if (!head) this.#known.delete(replica);
    if (!head || this.#known.get(replica)?.id === head.id) return undefined;
    const batch = head.level.find(head.id);
    if (!batch?.body.bytes) return head;
    const { encoding, properties } = new Cursor().seek(batch, head.id);
    const { values } = PropertyList.decode(encoding.basicProperties(properties));
    this.#known.set(replica, { id: head.id, timestamp: values.get("timestamp")?.readBigUInt64BE() });
    return undefined;
  }
}

function headOf({ leader, state, record }: QueueReplica): OldestMessage | undefined {
  // The state still has an acknowledged message until its ack is logged, so the leader is asked whether any is left.
  if (!leader || leader.counts.ready + leader.counts.unacknowledged === 0) return undefined;
  const rank = ({ number }: Level): number => rankOf(number, behaviourOf(record));
  const [level] = [...state.levels.values()].filter(({ ids }) => ids.size > 0).sort((a, b) => rank(b) - rank(a));
  return level && { level, id: level.ids.lowest as number };
}
