import { QUEUE_BEHAVIOURS, type QueueType } from "../queue/types.ts";
import { choiceFlag, type Flag } from "./command-line/flags.ts";

export const QUEUE_TYPE_NAMES = Object.keys(QUEUE_BEHAVIOURS) as readonly QueueType[];

export function queueTypeFlag(describe: string): Flag<QueueType | undefined> {
  return choiceFlag("TYPE", QUEUE_TYPE_NAMES, describe);
}
