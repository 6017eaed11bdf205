#!/usr/bin/env node
// The image that stands in for RabbitMQ's links this file under the name of each of RabbitMQ's commands.
// SIGUSR1 is caught for the reason that weir.js gives.
process.on("SIGUSR1", () => {});
await import("../dist/cli/rabbitmq/main.js");
