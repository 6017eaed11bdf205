import type { Checkpointable } from "../../log/compactor.ts";
import type { Log } from "../../log/log.ts";
import type { Charter } from "../../peers/hello.ts";
import type { Sender } from "../../queue/state/senders.ts";
import type { HostContext } from "../host/context.ts";

/** No queue's id gets this high. */
export const IDENTITY_GROUP: number = 2 ** 48 - 1;

const MEMBER_ID_BYTES = 8;

/**
 * The identity of a data directory: its member id, its cluster's charter, and how often it has been started. It is
 * stored as the checkpoint of a group that has no entries.
 */
export class Identity implements Sender, Checkpointable {
  readonly member: string;
  readonly boot: number;
  /** A blank node has none. */
  charter: Charter | undefined;
  readonly checkpointBytes = 256;
  readonly #log: Log;

  /** Counts a new boot, which is durable with the log's next sync. */
  constructor({ log, random }: Pick<HostContext, "log" | "random">, stored: Buffer | undefined) {
    const last: (Sender & { charter?: Charter }) | undefined = stored && JSON.parse(stored.toString());
    this.member = last?.member ?? random.bytes(MEMBER_ID_BYTES).toString("hex");
    // Each damaged flush may have held the count of an earlier start, and no two starts may have the same.
    this.boot = (last?.boot ?? 0) + log.damagedFlushes.pendingCount + 1;
    this.charter = last?.charter;
    this.#log = log;
    this.checkpoint();
  }

  checkpoint(): void {
    const bytes = Buffer.from(JSON.stringify({ member: this.member, boot: this.boot, charter: this.charter }));
    this.#log.appendCheckpoint(IDENTITY_GROUP, bytes);
  }
}
