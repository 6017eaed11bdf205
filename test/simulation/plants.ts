import { QueueReplica } from "../../src/groups/queue-replica.ts";
import { Log } from "../../src/log/log.ts";
import { DamagedFlushes } from "../../src/log/recovery/damaged-flushes.ts";
import { Calls } from "../../src/peers/calls.ts";
import { IdRanges } from "../../src/primitives/ids/id-ranges.ts";
import { OutgoingLink } from "../../src/protocols/amqp10/links/outgoing.ts";
import { KEYS, KeySection } from "../../src/queue/deduplication/key-section.ts";
import { MessageGroups } from "../../src/queue/fairness/message-groups.ts";
import { QueueBrowser } from "../../src/queue/leader/browser.ts";
import { Intake } from "../../src/queue/leader/intake.ts";
import { Raft } from "../../src/raft/raft.ts";
import { Nemesis } from "./nemesis.ts";
import { World } from "./world.ts";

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
    MessageGroups.prototype.died = () => {};
  },
  "group-ignores-deaths"() {
    MessageGroups.prototype.died = () => {};
    World.forcedFeatures = ["groups", "lengthLimit", "messageTtl"];
  },
  "keys-die-with-leader"() {
    const { apply } = QueueReplica.prototype;
    QueueReplica.prototype.apply = function (...given) {
      apply.apply(this, given);
      // Only the leader that took a message keeps its key.
      if (!this.leader) this.state.sections.get(KEYS)?.table.keepNewest(0);
    };
    // Otherwise the members' different states would give it away before any client saw a repeat.
    Object.defineProperty(KeySection.prototype, "isEmpty", { get: () => true });
  },
  "backup-without-catch-up"() {
    const { call } = Calls.prototype;
    Calls.prototype.call = function (member, procedure, input, blobs) {
      if (procedure.name === "log-ends") return Promise.resolve(input.map((group) => [group, 0, 0]));
      return call.call(this, member, procedure, input, blobs);
    };
    World.alwaysHasBackups = true;
  },
  "credit-ignores-count"() {
    const { takeFlow } = OutgoingLink.prototype;
    OutgoingLink.prototype.takeFlow = function (flow) {
      takeFlow.call(this, { ...flow, deliveryCount: this.deliveryCount });
    };
    World.forcedFeatures = ["amqp10"];
  },
  "no-duplicate-check"() {
    Intake.prototype.isRepeat = () => false;
  },
};
