// The events of queues that lose their messages, whether a client asked for that or the queue's own rules did.
import type { QueueRecord } from "../../catalog/records.ts";
import type { Actor } from "./event.ts";
import type { EventRecorder } from "./event-recorder.ts";

/** A temporary queue that loses this many messages gets an event of its own, however many others come and go. */
const NOTABLE_MESSAGE_COUNT = 100;

export interface QueueLoss {
  readonly queue: QueueRecord;
  /** How many ready messages went. */
  readonly messages: number;
  readonly by?: Actor;
  /** Why it happened, if nobody asked for it. */
  readonly reason?: string;
}

export function recordQueueLoss(
  events: EventRecorder,
  type: "queue.purged" | "queue.deleted",
  { queue, messages, by, reason }: QueueLoss,
): void {
  const isTemporary = !queue.durable || queue.autoDelete || queue.arguments.has("x-expires") || reason === "x-expires";
  const isRoutine = isTemporary ? messages < NOTABLE_MESSAGE_COUNT : type === "queue.purged" && messages === 0;
  events.record(type, { by, vhost: queue.vhost, subject: queue.name, details: { messages, reason }, isRoutine });
}
