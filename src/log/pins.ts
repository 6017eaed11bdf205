import type { Directory } from "../platform/disk.ts";
import { indexFile, type Segment, segmentFile } from "./segment.ts";

/** A segment as it was when it was pinned. Its file may have grown since. */
export type PinnedSegment = Readonly<Pick<Segment, "number" | "sizeBytes" | "isSealed">>;

/** The log at one moment. Its files stay on the disk until they are released, whatever compaction does meanwhile. */
export interface LogPin {
  /** Oldest first. Together they are what a crash at that moment could have left. */
  readonly segments: readonly PinnedSegment[];
  /** Whether it keeps a file that the log would have deleted. */
  readonly keepsGarbage: boolean;
  release(segment: number): void;
  releaseAll(): void;
}

/** Deletes the files of the segments that have left the log, each as soon as no pin has it. */
export class Pins {
  readonly #directory: Directory;
  readonly #failed: (error: Error) => void;
  /** For each pin, the segments that it has not yet released. */
  readonly #pins = new Set<Set<number>>();
  /** These have left the log and are still pinned. If the node crashes first, its next start deletes them. */
  readonly #garbage = new Set<number>();
  #deleting: Promise<void> = Promise.resolve();

  constructor(directory: Directory, failed: (error: Error) => void) {
    this.#directory = directory;
    this.#failed = failed;
  }

  add(segments: readonly Segment[]): LogPin {
    const pinned = new Set(segments.map(({ number }) => number));
    const garbage = this.#garbage;
    this.#pins.add(pinned);
    return {
      segments: segments.map(({ number, sizeBytes, isSealed }) => ({ number, sizeBytes, isSealed })),
      get keepsGarbage(): boolean {
        return [...garbage].some((number) => pinned.has(number));
      },
      release: (number) => this.#release(pinned, [number]),
      releaseAll: () => this.#release(pinned, [...pinned]),
    };
  }

  /** Does not wait for a pin, so that compaction goes on with the segments that came after it. */
  async delete(number: number): Promise<void> {
    if (this.#isPinned(number)) return void this.#garbage.add(number);
    await this.#directory.remove(indexFile(number));
    await this.#directory.remove(segmentFile(number));
  }

  /** Releases every pin, and resolves when the directory is no longer being changed. */
  close(): Promise<void> {
    for (const pinned of this.#pins) this.#release(pinned, [...pinned]);
    return this.#deleting;
  }

  #release(pinned: Set<number>, numbers: readonly number[]): void {
    for (const number of numbers) {
      pinned.delete(number);
      if (this.#isPinned(number) || !this.#garbage.delete(number)) continue;
      this.#deleting = this.#deleting.then(() => this.delete(number)).catch(this.#failed);
    }
    if (pinned.size === 0) this.#pins.delete(pinned);
  }

  #isPinned(number: number): boolean {
    return [...this.#pins].some((pinned) => pinned.has(number));
  }
}
