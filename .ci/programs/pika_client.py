"""Confirms, a return, a dead letter and a transaction through pika."""

import os

import pika

with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("pika.dead", durable=True)
    rules = {"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "pika.dead"}
    channel.queue_declare("pika", durable=True, arguments=rules)

    try:
        channel.basic_publish("", "nowhere", b"lost", mandatory=True)
        raise AssertionError("an unroutable message was not returned")
    except pika.exceptions.UnroutableError:
        pass

    channel.basic_publish("", "pika", b"job", pika.BasicProperties(delivery_mode=2, headers={"town": "Malmö"}))
    method, _, _ = channel.basic_get("pika")
    channel.basic_reject(method.delivery_tag, requeue=False)
    _, properties, body = next(channel.consume("pika.dead", auto_ack=True))
    assert (body, properties.headers["town"]) == (b"job", "Malmö")
    assert [(death["queue"], death["reason"]) for death in properties.headers["x-death"]] == [("pika", "rejected")]

    transactional = connection.channel()
    transactional.tx_select()
    transactional.basic_publish("", "pika", b"undone")
    transactional.tx_rollback()
    transactional.basic_publish("", "pika", b"done")
    transactional.tx_commit()
    assert channel.basic_get("pika", auto_ack=True)[2] == b"done"
