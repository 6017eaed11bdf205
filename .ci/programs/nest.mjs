// A NestJS microservice and its client, whose requests are answered by direct reply-to.
import "reflect-metadata";
import assert from "node:assert/strict";
import { Controller, Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { ClientProxyFactory, MessagePattern, Transport } from "@nestjs/microservices";
import { firstValueFrom } from "rxjs";

class Calculator {
  double(number) {
    return 2 * number;
  }
}
class App {}

// Plain JavaScript has no decorators, so they are called.
MessagePattern("double")(
  Calculator.prototype,
  "double",
  Object.getOwnPropertyDescriptor(Calculator.prototype, "double"),
);
Controller()(Calculator);
Module({ controllers: [Calculator] })(App);

const transport = { transport: Transport.RMQ, options: { urls: [process.env.AMQP_URL], queue: "nest" } };
const service = await NestFactory.createMicroservice(App, { ...transport, logger: ["error"] });
await service.listen();
const client = ClientProxyFactory.create(transport);
await client.connect();
const answers = await Promise.all([1, 2, 3].map((number) => firstValueFrom(client.send("double", number))));
assert.deepEqual(answers, [2, 4, 6]);
await client.close();
await service.close();
