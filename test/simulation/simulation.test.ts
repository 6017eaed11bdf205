import { execFile } from "node:child_process";
import { build } from "rolldown";
import { beforeAll, expect, test } from "vitest";
import { cases, EFFORT } from "../support/effort.ts";
import { MANY_BROKERS_FLAGS } from "../support/v8-flags.ts";
import config from "./rolldown.config.js";

const SEED_COUNT = 120;
/** A few things happen about once in that many seeds, and any change to the broker changes what each seed does. */
const MAX_ROUNDS = 5;
const TIMEOUT_MS = 600_000;
const MUST_HAPPEN = `
  confirms deliveries redeliveries deletedQueues elections membershipChanges bareSnapshots snapshotsWithBodies
  compactions movedBodies evictedPages tornTails crashesInCompaction crashesSendingSnapshot crashesReceivingSnapshot expulsions
  takenFromLapsedHolders kills powerCuts gracefulStops freezes partitions linkDrops blackHoles slowLinks slowDisks
  droppedCaches figureEights grows shrinks rebalances addedNodes forgottenNodes replacedNodes
  droppedRejected droppedExpired droppedOverLength droppedOverDeliveries refused refusedAndForwarded
  lettersRejected lettersExpired lettersOverLength lettersOverDeliveries lettersTurnedAway countedDeliveries
  overtakenByPriority activeConsumerChanges activeAcrossLeaders autoAcks commits rollbacks exclusiveQueues
  autoDeleteQueues successions memoryShortages blockedConnections flippedBits damagedTails recoveries
  movedMessages completedMoves interruptedMoves deliveriesInGroups deliveriesAtTheRate
  delayedDeliveries delayedRetries sortedBatches releasedByExchange resentKeys deduplicatedDeliveries modifiedDeliveries
  backups backedUpMessages
  acceptedOutcomes rejectedOutcomes modifiedOutcomes waitsForCredit closedWindows abortedTransfers drains pauses
  publishesInManyFrames deliveriesInManyFrames messagesCutByWindow settledRanges convertedDeliveries
`.match(/\w+/g);

/** In a process of its own, since it patches prototypes and listens for unhandled rejections. */
function simulate(...args) {
  return new Promise((resolve, reject) => {
    execFile(
      process.execPath,
      [...MANY_BROKERS_FLAGS, config.output.file, ...args, "--json"],
      { timeout: TIMEOUT_MS },
      (error, stdout) => (stdout ? resolve(JSON.parse(stdout)) : reject(error)),
    );
  });
}

beforeAll(() => build(config));

test("a cluster keeps its promises through every kind of fault", { timeout: TIMEOUT_MS }, async () => {
  const count = cases(SEED_COUNT);
  const rounds = EFFORT < 1 ? 1 : MAX_ROUNDS;
  let missing = MUST_HAPPEN;
  for (let round = 0; round < rounds && missing.length > 0; round++) {
    const { failures, counts, fingerprints } = await simulate(1 + round * count, count);
    expect(failures).toEqual([]);
    expect(new Set(fingerprints).size).toBe(count);
    missing = missing.filter((what) => !counts[what]);
  }
  // A short run cannot reach what is rare.
  if (EFFORT < 1) expect(missing.length, missing.join(" ")).toBeLessThan(MUST_HAPPEN.length / 6);
  else expect(missing).toEqual([]);
});

test("a seed runs the same way alone as after others", async () => {
  const [all, last] = await Promise.all([simulate(1, 4), simulate(3, 2)]);
  expect(last.fingerprints).toEqual(all.fingerprints.slice(2));
});

test.for([
  ["confirm-before-sync", /promise 1|committed entries stay|one leader a term|is missing/],
  ["commit-by-counting", /committed entries stay/],
  ["ignore-damage", /committed entries stay/],
  ["remove-before-arrival", /promise 2/],
  ["group-goes-on-early", /order in a group/],
  ["group-ignores-deaths", /order in a group/],
  ["keys-die-with-leader", /a key enters once/],
  ["backup-without-catch-up", /a backup has what was confirmed/],
  ["credit-ignores-count", /link credit|drain/],
  ["no-duplicate-check", /promises? 3/],
])("the planted fault %s is caught", { timeout: TIMEOUT_MS }, async ([plant, symptom]) => {
  const { failures } = await simulate(1, SEED_COUNT, "--plant", plant);
  expect(failures).toEqual([expect.stringMatching(symptom)]);
  expect(failures[0]).toMatch(/replay it with: npm run simulate -- \d+ --trace --plant/);
});
