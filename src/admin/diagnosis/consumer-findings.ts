// Says what is wrong between queues and their consumers. No I/O.

import type { StuckGroup } from "../../queue/fairness/message-groups.ts";
import { HOARDING_LINK_ADVICE } from "./advice.ts";
import type { FindingCause, FlowConsumer, FlowFinding, FlowQueue } from "./body.ts";
import { counted, duration, whole } from "./figures.ts";
import type { RequeueLoop } from "./observation.ts";
import type { QueueSymptom } from "./queue-symptoms.ts";
import { finding, queueName } from "./wording.ts";

export function explainConsumer(consumer: FlowConsumer): FlowFinding {
  const { cause, label, others, queue, connection } = consumer;
  const held = `${counted(consumer.messages_unacknowledged, "message")} of ${queueName(queue)}`;
  const age = duration(consumer.oldest_unacknowledged_ms);
  const more = others > 0 ? `. The same goes for ${counted(others, "other consumer")} of that queue` : "";
  const how = consumer.consumer_tag === null ? " (fetched with basic.get, or by a cancelled consumer)" : "";
  const sentence = {
    consumer_hoards: `${label} ${consumer.is_link ? "keeps giving link credit" : "has no prefetch"} and holds ${held}, the oldest for ${age}`,
    consumer_stuck: `${label} has held ${held}${how} for up to ${age}, and does not acknowledge`,
    consumer_leaks: `${label} holds ${held}, the oldest for ${age}, and has acknowledged newer ones`,
  }[cause];
  const found = finding(cause, sentence + more, { stage: "queue", id: queue.id }, { queue, connection });
  return consumer.is_link && cause === "consumer_hoards" ? { ...found, advice: HOARDING_LINK_ADVICE } : found;
}

export function explainLoop({ queue, label, connection, hasOtherClients, times, ms }: RequeueLoop): FlowFinding {
  const who = hasOtherClients ? `${label} and others have` : `${label} has`;
  const sentence = `${who} requeued the same message of ${queueName(queue)} ${whole(times)} times in ${duration(ms)}`;
  return finding("requeue_loop", sentence, { stage: "queue", id: queue.id }, { queue, connection });
}

export function explainBacklog(queue: FlowQueue, symptom: QueueSymptom): FlowFinding | undefined {
  if (symptom.kind === "group") return explainGroup(queue, symptom.group);
  const growthRate = symptom.kind === "rate" ? 0 : symptom.growthRate;
  const { count, at_prefetch: atPrefetch, without_credit: withoutCredit, not_reading: notReading } = queue.consumers;
  const ready = counted(queue.trend?.messages_ready ?? 0, "message");
  const state = growthRate > 0 ? `grows by ${pace(growthRate)}, to ${ready}` : `has ${ready} waiting`;
  const because = (cause: FindingCause, why: string): FlowFinding =>
    finding(cause, `${queueName(queue)} ${state}: ${why}`, { stage: "queue", id: queue.id }, { queue });
  const some = (stalled: number, singular: string, plural: string): string =>
    `${count === 1 ? "its consumer" : `${whole(stalled)} of its ${whole(count)} consumers`} ${stalled === 1 ? singular : plural}`;
  if (symptom.kind === "rate") {
    const { perSecond } = symptom;
    const why =
      perSecond > 0
        ? `its delivery rate is limited to ${whole(perSecond)} a second`
        : "it is paused by a delivery rate of 0";
    return because("delivery_rate", why);
  }
  if (symptom.kind === "unconsumed") return because("no_consumers", "it has no consumers");
  if (notReading > atPrefetch + withoutCredit) {
    const why = some(notReading, "does not read its socket", "do not read their sockets");
    return because("consumer_socket", queue.trend?.deliver_rate ? `${why} fast enough` : why);
  }
  if (withoutCredit > atPrefetch) {
    return because("consumer_credit", some(withoutCredit, "has no link credit left", "have no link credit left"));
  }
  if (atPrefetch === 0) return undefined;
  return because("consumer_prefetch", some(atPrefetch, "is at its prefetch", "are at their prefetch"));
}

function explainGroup(queue: FlowQueue, { name, ready, ms }: StuckGroup): FlowFinding {
  const group = `group ${JSON.stringify(name)} of ${queueName(queue)}`;
  const sentence = `${group} has finished no message for ${duration(ms)}, and has ${counted(ready, "message")} waiting`;
  return finding("group_stuck", sentence, { stage: "queue", id: queue.id }, { queue });
}

/** In the shortest unit of time that gives about one or more. */
function pace(perSecond: number): string {
  if (perSecond >= 0.9) return `${whole(perSecond)} a second`;
  return perSecond >= 0.9 / 60 ? `${whole(60 * perSecond)} a minute` : `${whole(3600 * perSecond)} an hour`;
}
