import { describe } from "../catalog/names.ts";
import { type QueueSalvage, SALVAGE_VHOST, type Salvage } from "./salvage.ts";

const REMARKS: Readonly<Record<QueueSalvage["history"], string>> = {
  whole: "",
  partial: "; records are missing, so more may be lost, and acknowledged messages may come again",
  absent: "; this directory has no record that is surely its own",
  nameless: "; their own queue is not known",
};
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
    // The last changes leave no gap behind.
    lines.push(`the latest changes to the definitions may be lost: ${WHAT_TO_CHECK}`);
  }
  if (definitions.isRefounded) lines.push("the default user and vhost are made anew, from the settings");
  for (const { record, history, keptCount, lostCount, unaccountedCount } of queues) {
    if (history === "whole" && lostCount === 0) continue;
    const unaccounted = unaccountedCount > 0 ? `, up to ${unaccountedCount} unaccounted for` : "";
    lines.push(`${describe("queue", record)}: ${keptCount} kept, ${lostCount} lost${unaccounted}${REMARKS[history]}`);
  }
  const total = (key: "keptCount" | "lostCount"): number => queues.reduce((sum, queue) => sum + queue[key], 0);
  return [
    ...lines,
    `durable queues: ${queues.length}; messages: ${total("keptCount")} kept, ${total("lostCount")} lost`,
  ];
}
