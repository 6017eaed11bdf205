import { describe } from "../catalog/names.ts";
import { sum } from "../primitives/sum.ts";
import { type QueueOutcome, SALVAGE_VHOST, type Salvage } from "./salvage.ts";

const REMARKS = {
  whole: "",
  partial: "; records are missing, so more may be lost, and acknowledged messages may come again",
  nameless: "; their own queue is not known",
} as const;
const WHAT_TO_CHECK = "check users, permissions, policies, exchanges, queues and bindings";

/** What is damaged, and what a repair makes of it. Queues that lose nothing appear only in the totals. */
export function reportOf({ findings, definitions, queues }: Salvage): string[] {
  const lines = findings.map(({ file, problem }) => `${file} ${problem}`);
  const hasHole = findings.some(({ harm }) => harm === "hole");
  if (hasHole) lines.push("records of unknown queues are gone, so any queue may have lost more than is counted here");
  if (!definitions.isWhole) {
    lines.push(
      `changes to the definitions are lost: ${WHAT_TO_CHECK}`,
      `the messages of queues that were declared after the loss go to the vhost '${SALVAGE_VHOST}'`,
    );
  } else if (hasHole) {
    // A lost change shows as a gap before the next one. The last changes have no next one, so their loss would not
    // show.
    lines.push(`the latest changes to the definitions may be lost: ${WHAT_TO_CHECK}`);
  }
  if (definitions.isRefounded) lines.push("the default user and vhost are made anew, from the settings");
  for (const queue of queues) {
    const { record, history, lostCount, unaccountedCount } = queue;
    if (history === "whole" && lostCount + unaccountedCount === 0) continue;
    lines.push(`${describe("queue", record)}: ${outcomeOf(queue)}`);
  }
  const total = (key: "keptCount" | "lostCount"): number => sum(queues, (queue) => queue[key]);
  const elsewhereCount = queues.filter(({ history }) => history === "elsewhere").length;
  const uncounted = elsewhereCount > 0 ? `, of which ${elsewhereCount} on other nodes and not counted` : "";
  return [
    ...lines,
    `durable queues: ${queues.length}${uncounted}; messages: ${total("keptCount")} kept, ${total("lostCount")} lost`,
  ];
}

function outcomeOf({ history, keptCount, lostCount, unaccountedCount }: QueueOutcome): string {
  if (history === "absent")
    return "this directory has no record that is surely its own, so its messages are not counted";
  if (history === "elsewhere") {
    const earlier = keptCount > 0 ? `, but for ${keptCount} kept from when it was one` : "";
    return `this node was no member of it, so its messages are not here and are not counted${earlier}`;
  }
  const counts = `${keptCount} kept, ${lostCount} lost`;
  if (unaccountedCount === 0) return `${counts}${REMARKS[history]}`;
  const remark = history === "whole" ? "; look for those among the unclaimed" : REMARKS[history];
  return `${counts}, up to ${unaccountedCount} unaccounted for${remark}`;
}
