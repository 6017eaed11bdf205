import { BaseSequencer } from "vitest/node";

/** The files that take longest, and that would leave the other workers idle if they began last. */
const SLOWEST = [
  "simulation/simulation",
  "cli/serve",
  "broker/restart",
  "cluster/",
  "bounds/",
  "diagnosis/",
  "overload/",
];

function rankOf({ moduleId }) {
  const rank = SLOWEST.findIndex((name) => moduleId.includes(`/test/${name}`));
  return rank === -1 ? SLOWEST.length : rank;
}

/** Vitest orders files by the times of the last run, which a fresh clone does not have. */
export class SlowestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
