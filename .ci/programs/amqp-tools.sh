# The commands of rabbitmq-c: declare, publish, get, consume and delete.
set -euo pipefail

amqp-declare-queue --url "$AMQP_URL" --durable --queue tools >/dev/null
seq 4 | amqp-publish --url "$AMQP_URL" --persistent --line-buffered --routing-key tools
diff <(amqp-get --url "$AMQP_URL" --queue tools) <(echo 1)
diff <(amqp-consume --url "$AMQP_URL" --queue tools --count 2 cat) <(seq 2 3)
diff <(amqp-delete-queue --url "$AMQP_URL" --queue tools) <(echo 1)
