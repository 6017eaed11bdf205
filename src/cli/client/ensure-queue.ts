import type { AmqpClient } from "../../amqp/client/client.ts";
import { BrokerRefusal, NOT_FOUND, replyCode } from "../../amqp/client/errors.ts";
import { declareQueue } from "../../amqp/client/queues.ts";
import { textField } from "../../amqp/field-table.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { anyOf } from "../command-line/flags.ts";
import { QUEUE_TYPE_NAMES } from "../queue-type.ts";
import type { QueueTarget } from "./target.ts";

/** Checks that the target's queue exists, or declares it if the target allows that. */
export async function ensureQueue(client: AmqpClient, { queue, queueType, declares }: QueueTarget): Promise<void> {
  const mayDeclare = declares === "always" || (declares === "with-type" && queueType !== undefined);
  try {
    // It looks first, because a declare fails on a queue that exists with other arguments.
    await declareQueue(client, queue).catch(async (error: unknown) => {
      if (!mayDeclare || replyCode(error) !== NOT_FOUND) throw error;
      await client.openChannel();
      await declareQueue(client, queue, new Map(queueType ? [["x-queue-type", textField(queueType)]] : []));
    });
  } catch (cause) {
    if (!(cause instanceof BrokerRefusal) || cause.isTransient) throw cause;
    const needsType = declares === "with-type" && !mayDeclare && cause.code === NOT_FOUND;
    const advice = needsType ? `; to have it declared, give --queue-type ${anyOf(QUEUE_TYPE_NAMES)}` : "";
    throw new OperatorError(`cannot use ${queue}: ${cause.reason}${advice}`, { cause });
  }
}
