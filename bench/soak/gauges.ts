import { SEGMENT_MIB, type SoakNode } from "./node.ts";

const MIB = 2 ** 20;
const TOLERATED_GROWTH = 1.1;

/** Readings at even intervals. The floor of a quarter of the run leaves out garbage and bursts, and a leak lifts it. */
export class Gauge {
  readonly readings: number[] = [];
  readonly name: string;
  readonly #slack: number;

  constructor(name: string, slack: number) {
    this.name = name;
    this.#slack = slack;
  }

  get floors(): number[] {
    const { length } = this.readings;
    return [0, 1, 2, 3].map((i) => Math.min(...this.readings.slice((i * length) / 4, ((i + 1) * length) / 4)));
  }

  /** The first quarter is for warming up. */
  get isFlat(): boolean {
    const [, second, , last] = this.floors as [number, number, number, number];
    return last <= second * TOLERATED_GROWTH + this.#slack;
  }
}

/** Memory and descriptors are those of the node that stays up, since a restart would hide a leak. */
export class Gauges {
  readonly all: readonly Gauge[];
  readonly #nodes: readonly SoakNode[];
  readonly #witness: SoakNode;

  constructor(nodes: readonly SoakNode[], witness: SoakNode) {
    this.#nodes = nodes;
    this.#witness = witness;
    this.all = [
      new Gauge(`${witness.name} memory in use, MiB`, 8),
      new Gauge(`${witness.name} resident memory, MiB`, 24),
      new Gauge(`${witness.name} descriptors`, 8),
      // Compaction puts up with four segments of garbage, and one more is open.
      ...nodes.map(({ name }) => new Gauge(`${name} disk, MiB`, 5 * SEGMENT_MIB)),
    ];
  }

  async read(): Promise<void> {
    const metric = await this.#witness.metrics();
    const readings = [
      metric("memory_used_bytes") / MIB,
      metric("process_resident_memory_bytes") / MIB,
      metric("process_open_fds"),
      ...this.#nodes.map(({ diskBytes }) => diskBytes / MIB),
    ];
    for (const [i, reading] of readings.entries()) this.all[i]?.readings.push(reading);
  }
}
