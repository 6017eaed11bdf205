import { Log } from "../../src/log/log.ts";
import { DamagedFlushes } from "../../src/log/recovery/damaged-flushes.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { MessageGroups } from "../../src/queue/fairness/message-groups.ts";
import { QueueBrowser } from "../../src/queue/leader/browser.ts";
import { Intake } from "../../src/queue/leader/intake.ts";
import { Raft } from "../../src/raft/raft.ts";
import { Nemesis } from "./nemesis.ts";

/** Faults to plant in the broker, to show that the simulation can fail. Each lasts as long as the process. */
export const PLANTS = {
  "confirm-before-sync"() {
    Log.prototype.whenSynced = (callback) => void Promise.resolve().then(callback);
  },
  "commit-by-counting"() {
    Raft.prototype.mayCommitByCounting = () => true;
    // It shows in no other story.
    Nemesis.figureEightPercent = 100;
  },
  "ignore-damage"() {
    Object.defineProperty(DamagedFlushes.prototype, "pendingCount", { get: () => 0 });
    Nemesis.lostCopyPercent = 100;
  },
  "remove-before-arrival"() {
    const { reserve } = QueueBrowser.prototype;
    QueueBrowser.prototype.reserve = function (id, batch) {
      reserve.call(this, id, batch);
      void this.remove(new IdRanges([id, id + 1]));
    };
  },
  "group-goes-on-early"() {
    MessageGroups.prototype.settled = MessageGroups.prototype.removed;
  },
  "no-duplicate-check"() {
    Intake.prototype.isRepeat = () => false;
  },
};
