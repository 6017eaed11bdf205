// A thread of its own, so that the bystander waits for the broker and never for the load's event loop.

import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { AmqpEndpoint } from "../src/amqp/client/endpoint.ts";
import type { LoadPlan } from "../src/cli/perf/plan.ts";
import { runLoad } from "../src/cli/perf/run.ts";
import { assert } from "../src/platform/assert.ts";

const { url, plan }: { url: string; plan: LoadPlan } = workerData;
const parent = parentPort;
assert(parent !== null, "the bystander is started as a worker");

const summary = await runLoad([new AmqpEndpoint(url)], plan, {
  async onReady(): Promise<void> {
    parent.postMessage("ready");
    await once(parent, "message");
  },
});
parent.postMessage(summary);
