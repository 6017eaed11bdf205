// Figures with their rates and samples, in RabbitMQ's form. The console is compiled against this, so it imports nothing.

/** What the figures of one object stand at, by name. */
export type Readings<Name extends string> = Readonly<Record<Name, number>>;

/** `publish` is a total, and `publish_details.rate` is how much it grows in a second. */
export type Stats<Name extends string> = Readings<Name> & Readonly<Record<`${Name}_details`, StatDetails>>;

/** It has only a rate, unless the request asks for the history. */
export interface StatDetails {
  readonly rate: number;
  /** The newest first. */
  readonly samples?: readonly HistorySample[];
  readonly avg?: number;
  readonly avg_rate?: number;
}

export interface HistorySample {
  readonly sample: number;
  readonly timestamp: number;
  /** It includes last known counts of queues whose leader was away. */
  readonly stale?: true;
}

/** The moments for which a request wants samples. Another node goes by their age, since its wall clock may differ. */
export interface SampleGrid {
  readonly newestTimestamp: number;
  readonly newestAgeMs: number;
  readonly stepMs: number;
  readonly count: number;
}

/** By the prefix of the parameters that ask for them, such as `lengths_age`. */
export type SampleGrids = Partial<Record<"lengths" | "msg_rates" | "data_rates" | "node_stats", SampleGrid>>;

export function detailsOf(rate: number, samples?: readonly HistorySample[]): StatDetails {
  const rounded = roundRate(rate);
  if (!samples) return { rate: rounded };
  const [newest, oldest] = [samples[0], samples.at(-1)];
  if (!newest || !oldest) return { rate: rounded, samples, avg: 0, avg_rate: 0 };
  const seconds = (newest.timestamp - oldest.timestamp) / 1000;
  return {
    rate: rounded,
    samples,
    avg: roundRate(samples.reduce((total, { sample }) => total + sample, 0) / samples.length),
    avg_rate: seconds > 0 ? roundRate((newest.sample - oldest.sample) / seconds) : 0,
  };
}

/** Gives each figure, or each of `names`, the samples that `samplesOf` has for it. */
export function withSamples<Name extends string>(
  stats: Stats<Name>,
  samplesOf: (name: Name) => readonly HistorySample[],
  names: readonly Name[] = namesOf<Name>(stats),
): Stats<Name> {
  return buildStats(names, stats, (name) => detailsOf(detailsIn(stats, name).rate, samplesOf(name)));
}

/** The totals of a source that has stopped, and so has rates of zero. */
export function atRest<Name extends string>(totals: Readings<Name>): Stats<Name> {
  return buildStats(namesOf(totals), totals, () => ({ rate: 0 }));
}

/** A part without samples is of a node that is away. Its total counts in every sample, so the sum never falls. */
export function addStats<Name extends string>(parts: readonly Stats<Name>[]): Stats<Name> {
  const names = parts[0] ? namesOf<Name>(parts[0]) : [];
  const sumOf = (read: (part: Stats<Name>) => number): number => parts.reduce((total, of) => total + read(of), 0);
  const totals = Object.fromEntries(names.map((name) => [name, sumOf((part) => part[name])])) as Readings<Name>;
  return buildStats(names, totals, (name) => {
    const rate = sumOf((part) => detailsIn(part, name).rate);
    const sampled = parts.map((part) => detailsIn(part, name).samples).filter((samples) => samples !== undefined);
    if (sampled.length === 0) return detailsOf(rate);
    const unsampled = sumOf((part) => (detailsIn(part, name).samples ? 0 : part[name]));
    return detailsOf(
      rate,
      addSamples(sampled).map((of) => ({ ...of, sample: of.sample + unsampled })),
    );
  });
}

/** The lists must be of one grid. A list that ends sooner adds nothing to the older samples. */
export function addSamples(lists: readonly (readonly HistorySample[])[]): HistorySample[] {
  const sums: HistorySample[] = [];
  for (const list of lists) {
    for (const [i, added] of list.entries()) {
      sums[i] = { ...sums[i], ...added, sample: added.sample + (sums[i]?.sample ?? 0) };
    }
  }
  return sums;
}

export function buildStats<Name extends string>(
  names: readonly Name[],
  totals: Readings<Name>,
  detailsFor: (name: Name) => StatDetails,
): Stats<Name> {
  const stats: Record<string, number | StatDetails> = {};
  for (const name of names) {
    stats[name] = totals[name];
    stats[`${name}_details`] = detailsFor(name);
  }
  return stats as Stats<Name>;
}

/** Two decimals keep a trickle apart from nothing. The `|| 0` turns -0 into 0. */
export function roundRate(rate: number): number {
  return Math.round(rate * 100) / 100 || 0;
}

function namesOf<Name extends string>(figures: Readings<Name>): Name[] {
  return Object.keys(figures).filter((name) => !name.endsWith("_details")) as Name[];
}

function detailsIn<Name extends string>(stats: Stats<Name>, name: Name): StatDetails {
  return (stats as Record<`${Name}_details`, StatDetails>)[`${name}_details`];
}
