import type { Tenant } from "../log/compactor.ts";
import type { Log } from "../log/log.ts";
import type { Sender } from "../queue/senders.ts";

/** No queue's id gets this high. */
export const IDENTITY_GROUP: number = 2 ** 48 - 1;

const MEMBER_ID_BYTES = 8;

/** Who this data directory is, and which of its runs this is. It is kept in the log, like a group without entries. */
export class Identity implements Sender, Tenant {
  readonly member: string;
  readonly boot: number;
  readonly snapshotBytes = 64;
  snapshotSegment = 0;
  readonly #log: Log;

  /** Counts a new boot, which is durable with the log's next sync. */
  constructor(log: Log, stored: Buffer | undefined) {
    const last: Sender | undefined = stored && JSON.parse(stored.toString());
    this.member = last?.member ?? log.options.random.bytes(MEMBER_ID_BYTES).toString("hex");
    this.boot = (last?.boot ?? 0) + 1;
    this.#log = log;
    this.checkpoint();
  }

  checkpoint(): void {
    const bytes = Buffer.from(JSON.stringify({ member: this.member, boot: this.boot }));
    this.snapshotSegment = this.#log.appendSnapshot(IDENTITY_GROUP, bytes).number;
  }
}
