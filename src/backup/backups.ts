// A running node's side of a backup: it pins the log at one moment, and sends its files.
import type { Alarms } from "../flow/alarms.ts";
import type { Groups } from "../groups/groups.ts";
import type { Log } from "../log/log.ts";
import type { LogPin } from "../log/pins.ts";
import { indexFile, segmentFile, segmentNumberOf } from "../log/segment.ts";
import type { Clock } from "../platform/clock.ts";
import { catchUp, serveLogEnds } from "./catch-up.ts";
import { type BackupSummary, encodeHead, filesBytesOf, RunningChecksum } from "./file/format.ts";
import { heldGroups, laggingNamesOf, summarize } from "./summary.ts";

const MAX_BACKUPS = 4;
/** A backup has one such piece in memory. */
const PIECE_BYTES = 1024 * 1024;
const PIECE_TIMEOUT_MS = 60_000;
const MAX_HOURS = 24;
const WATCH_PERIOD_MS = 250;
const MAX_NAMED_IN_REFUSAL = 3;

/** The node refuses a backup or ends it early, and says why. */
export class BackupEnded extends Error {}

export interface BackupContext {
  readonly log: Log;
  readonly groups: Groups;
  readonly alarms: Alarms;
  readonly clock: Clock;
}

/** Whoever downloads a backup. */
export interface BackupReceiver {
  /** Whether it takes a backup that may lack confirmed messages, in place of none. */
  readonly allowsLag: boolean;
  /** Resolves if it goes away. */
  readonly gone: Promise<unknown>;
  begin(sizeBytes: number): void;
  /** Resolves when `bytes` may be overwritten. */
  write(bytes: Buffer): Promise<void>;
}

export class Backups {
  readonly #context: BackupContext;
  readonly #running = new Set<Backup>();

  constructor(context: BackupContext) {
    this.#context = context;
    serveLogEnds(context.groups);
  }

  /** Resolves when the receiver has taken the last byte. Whatever the outcome, the log is no longer pinned then. */
  async send(receiver: BackupReceiver): Promise<BackupSummary> {
    if (this.#running.size >= MAX_BACKUPS) throw new BackupEnded(`${MAX_BACKUPS} backups are under way already`);
    const backup = new Backup(this.#context, receiver);
    this.#running.add(backup);
    return backup.run().finally(() => this.#running.delete(backup));
  }

  stop(): void {
    for (const backup of this.#running) backup.end("the node is stopping");
  }
}

class Backup {
  readonly #context: BackupContext;
  readonly #receiver: BackupReceiver;
  readonly #beganAtMs: number;
  #movedAtMs: number;
  #pin: LogPin | undefined;
  #ended: BackupEnded | undefined;
  /** Makes the step that is under way fail. */
  #interrupt: (why: BackupEnded) => void = () => {};

  constructor(context: BackupContext, receiver: BackupReceiver) {
    this.#context = context;
    this.#receiver = receiver;
    this.#beganAtMs = context.clock.nowMs();
    this.#movedAtMs = this.#beganAtMs;
  }

  async run(): Promise<BackupSummary> {
    const watch = this.#context.clock.every(WATCH_PERIOD_MS, () => this.#watch());
    void this.#receiver.gone.then(() => this.end("its receiver has gone"));
    try {
      const summary = await this.#prepare();
      await this.#transfer(summary);
      return summary;
    } finally {
      watch.cancel();
      this.#pin?.releaseAll();
    }
  }

  end(reason: string): void {
    this.#ended ??= new BackupEnded(reason);
    this.#interrupt(this.#ended);
  }

  async #prepare(): Promise<BackupSummary> {
    const { groups, log, clock } = this.#context;
    const beganAtWallMs = clock.wallMs();
    const lastQueueId = groups.catalog.lastQueueId;
    const held = heldGroups(groups);
    const lagging = await this.#step(catchUp(groups, clock, held));
    // Entries that Raft has only just taken are appended to the log at the end of the turn.
    await this.#step(new Promise<void>((resolve) => clock.soon(resolve)));
    const caughtUp = new Set(held.filter((id) => !lagging.has(id)));
    const facts = summarize(groups, (id) => id <= lastQueueId && !caughtUp.has(id), beganAtWallMs);
    const laggingNames = laggingNamesOf(facts);
    if (laggingNames.length > 0 && !this.#receiver.allowsLag) throw refusalOfLag(laggingNames);
    const pin = log.pin();
    this.#pin = pin;
    await this.#step(log.synced());
    const files: BackupSummary["files"] = [];
    for (const { number, sizeBytes, isSealed } of pin.segments) {
      const index = indexFile(number);
      if (isSealed) files.push({ name: index, size: await this.#step(log.directory.sizeOf(index)) });
      files.push({ name: segmentFile(number), size: sizeBytes });
    }
    return { ...facts, files };
  }

  /** The oldest segments go first, since they are the first that the node will want to delete. */
  async #transfer(summary: BackupSummary): Promise<void> {
    const { directory } = this.#context.log;
    const checksum = new RunningChecksum();
    const head = encodeHead(summary, checksum);
    const room = Buffer.allocUnsafeSlow(PIECE_BYTES);
    this.#receiver.begin(head.length + filesBytesOf(summary));
    await this.#write(head);
    for (const { name, size } of summary.files) {
      for (let at = 0; at < size; at += PIECE_BYTES) {
        const length = Math.min(PIECE_BYTES, size - at);
        const piece = await this.#step(directory.read(name, at, length, room));
        if (piece.length < length) throw new BackupEnded(`${name} has lost its end: see weir repair`);
        await this.#write(checksum.add(piece));
      }
      const number = segmentNumberOf(name) as number;
      if (name === segmentFile(number)) this.#pin?.release(number);
      await this.#write(checksum.bytes);
    }
  }

  async #write(bytes: Buffer): Promise<void> {
    await this.#step(this.#receiver.write(bytes));
    this.#movedAtMs = this.#context.clock.nowMs();
  }

  /** Waits for `work`, unless the backup is ended first. A race with one long-lived promise would leak for each piece. */
  #step<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      if (this.#ended) reject(this.#ended);
      work.then(resolve, reject);
    });
  }

  #watch(): void {
    const { clock, alarms } = this.#context;
    if (alarms.isRaised("disk") && this.#pin?.keepsGarbage) {
      this.end("the node is low on disk space, and needs that of the old segments that the backup keeps");
    } else if (clock.nowMs() - this.#movedAtMs > PIECE_TIMEOUT_MS) {
      this.end(`less than 1 MiB of it was taken in ${PIECE_TIMEOUT_MS / 1000} s`);
    } else if (clock.nowMs() - this.#beganAtMs > MAX_HOURS * 3_600_000) {
      this.end(`it has taken ${MAX_HOURS} hours`);
    }
  }
}

function refusalOfLag(names: readonly string[]): BackupEnded {
  const more = names.length > MAX_NAMED_IN_REFUSAL ? ` and ${names.length - MAX_NAMED_IN_REFUSAL} more` : "";
  return new BackupEnded(
    "this node is behind, or reaches no majority, for " +
      `${names.slice(0, MAX_NAMED_IN_REFUSAL).join(", ")}${more}: back up another node, or take what it has with --allow-lag`,
  );
}
