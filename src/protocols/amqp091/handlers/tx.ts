import { AmqpError } from "../../../amqp/errors.ts";
import { Transaction } from "../channel/transaction.ts";
import type { ChannelState } from "./state.ts";

export function select(channel: ChannelState): void {
  const { senders } = channel.publisher;
  if (senders.receipts && !channel.transaction) {
    throw new AmqpError("PRECONDITION_FAILED", "cannot switch from confirm to tx mode");
  }
  channel.transaction ??= new Transaction(channel.connection.bodies, channel.deliveries.unacked);
  senders.receipts = channel.transaction;
  channel.reply({ name: "tx.select-ok" });
}

/** The acks count only once the publishes are safe, so a crash in between repeats work and loses none. */
export async function commit(channel: ChannelState): Promise<void> {
  const { deliveries } = channel;
  const { senders } = channel.publisher;
  const transaction = transactionOf(channel);
  const settlements = await transaction.commit(async (messages) => {
    for (const message of messages) {
      for (let wait = senders.obstacle(); wait; wait = senders.obstacle()) await wait;
      channel.route(message);
      if (senders.spreading) await senders.spreading;
    }
  });
  await senders.allArrived();
  if (transaction.isPartial) throw new AmqpError("PRECONDITION_FAILED", "partial tx completion");
  // A `basic.recover` may have taken some back.
  for (const { from, to, disposition } of settlements) deliveries.unacked.settleRange(from, to, disposition);
  await deliveries.synced();
  channel.reply({ name: "tx.commit-ok" });
}

export function rollback(channel: ChannelState): void {
  transactionOf(channel).rollBack();
  channel.reply({ name: "tx.rollback-ok" });
}

function transactionOf({ transaction }: ChannelState): Transaction {
  if (!transaction) throw new AmqpError("PRECONDITION_FAILED", "channel is not transactional");
  return transaction;
}
