import { asInteger, asText } from "../../../src/amqp/field-table.ts";
import { Taker } from "../taker.ts";

/** Takes messages with a consumer or with gets, and may settle them in transactions. */
export class ChannelTaker extends Taker {
  #isTransactional = this.world.features.has("transactions") && this.world.random.percent(50);
  #consumerTag;

  async begin() {
    const { client } = this;
    const take = (method, body) => this.#take(method, body);
    client.on = { "basic.deliver": take, "basic.get-ok": take, "basic.cancel": () => client.hangUp() };
    if (this.#isTransactional) await client.call("tx.select");
  }

  poll() {
    return this.client.call("basic.get", { queue: this.queue.name });
  }

  async subscribe(prefetchCount) {
    await this.client.call("basic.qos", { prefetchCount });
    this.isSubscribed = true;
    const { consumerTag } = await this.client.call("basic.consume", { queue: this.queue.name, noAck: this.isAutoAck });
    this.#consumerTag = consumerTag;
  }

  unsubscribe() {
    return this.client.call("basic.cancel", { consumerTag: this.#consumerTag });
  }

  settle(deliveryTag, disposition) {
    const requeue = disposition === "requeued";
    this.client.send(disposition === "acked" ? "basic.ack" : "basic.nack", { deliveryTag, requeue });
    if (this.#isTransactional) this.client.send("tx.commit");
  }

  end() {
    return this.client.call("channel.close");
  }

  makeWayForNext() {
    return this.client.call("channel.open");
  }

  #take({ deliveryTag, redelivered, headers }, body) {
    const death = headers.get("x-death")?.value[0].value;
    const notice = death && { reason: asText(death.get("reason")), queue: asText(death.get("queue")) };
    this.take(deliveryTag, { body, redelivered, returns: asInteger(headers.get("x-delivery-count")) ?? 0, notice });
  }
}
