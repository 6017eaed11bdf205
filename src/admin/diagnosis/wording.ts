// The parts that the sentences of all findings share.

import { ADVICE } from "./advice.ts";
import type { Bottleneck, FindingCause, FlowFinding, QueueName } from "./body.ts";

type FindingExtras = Partial<Pick<FlowFinding, "held" | "queue" | "connection">>;

export function finding(
  cause: FindingCause,
  sentence: string,
  bottleneck: Bottleneck,
  { held = 0, queue = null, connection = null }: FindingExtras = {},
): FlowFinding {
  const named = queue && { id: queue.id, vhost: queue.vhost, name: queue.name };
  return { cause, sentence, advice: ADVICE[cause], held, bottleneck, queue: named, connection };
}

export function queueName({ name, vhost }: QueueName): string {
  return vhost === "/" ? `queue ${name}` : `queue ${name} in vhost ${vhost}`;
}
