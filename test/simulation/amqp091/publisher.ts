import { textField } from "../../../src/amqp/field-table.ts";
import { PropertyList } from "../../../src/amqp/property-list.ts";
import { bodyFrame, headerFrame, methodFrame } from "../../support/frames.ts";
import { bodyOf } from "../ledger.ts";
import { Publisher } from "../publisher.ts";

function framesOf(message) {
  const { queue, isPersistent, priority, ttlMs, dueAtMs, group } = message;
  const properties = new PropertyList();
  if (isPersistent) properties.values.set("deliveryMode", Buffer.of(2));
  if (priority > 0) properties.values.set("priority", Buffer.of(priority));
  if (ttlMs !== undefined) properties.setText("expiration", String(ttlMs));
  if (dueAtMs) properties.headers = new Map([["x-opt-delivery-time", { type: "long", value: BigInt(dueAtMs) }]]);
  if (group) properties.headers = new Map(properties.headers).set("group", textField(group));
  const body = bodyOf(message);
  const method = methodFrame(1, "basic.publish", { routingKey: queue.name, mandatory: true });
  return [method, headerFrame(1, body.length, properties.encode()), bodyFrame(1, body)];
}

/** Publishes with confirms or in transactions. */
export class ChannelPublisher extends Publisher {
  #isTransactional;
  #unanswered = new Map();
  #lastTag = 0;

  constructor(client, queue, isTransactional) {
    super(client, queue);
    this.#isTransactional = isTransactional;
    client.on["basic.ack"] = (method) => this.#answer(method, "confirmed");
    client.on["basic.nack"] = (method) => this.#answer(method, "nacked");
    client.on["basic.return"] = () => this.unroutable();
  }

  get isAnswered() {
    return this.#unanswered.size === 0;
  }

  publish(sizes) {
    const messages = sizes.map((sizeBytes) => this.draft(sizeBytes));
    this.client.write(Buffer.concat(messages.flatMap(framesOf)));
    if (this.#isTransactional) return this.#endTransaction(messages);
    for (const message of messages) this.#unanswered.set(++this.#lastTag, message);
  }

  async #endTransaction(messages) {
    const { world } = this;
    for (const message of messages) message.isUncommitted = true;
    await this.client.sleep(world.random.below(50));
    if (world.random.percent(25)) {
      this.withdraw(messages);
      await this.client.call("tx.rollback");
      return world.count("rollbacks");
    }
    for (const message of messages) message.isUncommitted = false;
    await this.client.call("tx.commit");
    for (const message of messages) world.ledger.confirmed(message);
    world.count("commits");
  }

  #answer({ deliveryTag, multiple }, outcome) {
    this.world.demand(this.#unanswered.has(deliveryTag), "one answer a publish", `tag ${deliveryTag}`);
    for (const [tag, message] of this.#unanswered) {
      if (tag !== deliveryTag && !(multiple && tag < deliveryTag)) continue;
      this.#unanswered.delete(tag);
      this.world.ledger[outcome](message);
    }
  }
}
