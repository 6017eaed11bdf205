import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { QueueBrowser } from "../../src/queue/leader/browser.ts";
import { spawnBroker, startBroker } from "../support/broker.ts";
import {
  consume,
  declare,
  drain,
  drainNumbers,
  numberOf,
  publish,
  QUEUE_TYPES,
  range,
  readyCount,
} from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import {
  browseAll,
  jobAtEnd,
  jobNow,
  kill,
  numbersIn,
  runJob,
  startJob,
  startWithDeadLetters,
  TO_DEAD,
  untilJob,
  untilReady,
} from "./message-support.ts";
import { clientOf } from "./support.ts";

/** The queue `from` has the numbers up to `count`, and `to` is empty. */
async function start({ type = "classic", count = 10, toArguments = {}, broker } = {}) {
  broker ??= await startBroker();
  const channel = await broker.channel();
  await declare(channel, "from", type);
  await declare(channel, "to", type, toArguments);
  await publish(channel, "from", range(1, count));
  return {
    broker,
    channel,
    api: clientOf(broker),
    move: (order) => runJob(clientOf(broker), "move", "from", { to: "to", ...order }),
  };
}

test.for(QUEUE_TYPES)("a move takes all of a %s queue, in order and unflagged", async (type) => {
  const { api, channel, move } = await start({ type, count: 2500 });
  const job = await move();
  expect(job).toEqual({
    id: expect.any(String),
    node: expect.any(String),
    user: "guest",
    vhost: "/",
    queue: "from",
    action: "move",
    to: "to",
    to_origin: false,
    dry_run: false,
    state: "done",
    reason: null,
    total: 2500,
    scanned: 2500,
    processed: 2500,
    targets: [{ queue: "to", messages: 2500 }],
    skipped: { in_use: 0, no_origin: 0 },
    started_at: expect.any(String),
    ended_at: expect.any(String),
  });
  expect(await api.get("/message-jobs")).toEqual([job]);
  expect(await api.get("/queues/%2F/from")).toMatchObject({ messages: 0, message_bytes: 0 });
  const deliveries = await drain(channel, "to");
  expect(deliveries.map(numberOf)).toEqual(range(1, 2500));
  expect(deliveries.some(({ fields }) => fields.redelivered)).toBe(false);
});

test.for(QUEUE_TYPES)("a selection leaves the rest of a %s queue as it was, after a restart too", async (type) => {
  const { broker, api, move } = await start({ type, count: 30 });
  const ids = (await browseAll(api, "from")).map(({ id }) => id);
  expect(await move({ filter: { contains: "2" }, count: 3 })).toMatchObject({ state: "done", processed: 3 });
  const copy = await runJob(api, "copy", "from", { to: "to", ids: [ids[4], ids[1], ids[3], ids[3]] });
  expect(copy).toMatchObject({ total: 3, processed: 2 });
  expect(await runJob(api, "delete", "from", { filter: { contains: "1" } })).toMatchObject({
    processed: 11,
    targets: [],
  });
  expect(await move({ ids: [] })).toMatchObject({ state: "done", processed: 0 });
  const left = [...range(3, 9), ...range(22, 30)];
  expect(await api.get("/queues/%2F/from")).toMatchObject({ messages: 16, message_bytes_ready: left.join("").length });

  await broker.restart();
  const channel = await broker.channel();
  const deliveries = await drain(channel, "from");
  expect(deliveries.map(numberOf)).toEqual(left);
  expect(deliveries.some(({ fields }) => fields.redelivered)).toBe(false);
  expect(await drainNumbers(channel, "to")).toEqual([2, 12, 20, 4, 5]);
});

test.for(QUEUE_TYPES)("large and small bodies that a %s queue has only on disk are moved whole", async (type) => {
  const { broker, channel } = await start({ type, count: 0 });
  const bodies = [300, 3_000_000, 0, 700_000, ...Array(40).fill(30_000)].map((bytes) => randomBytes(bytes));
  for (const body of bodies) channel.sendToQueue("from", body, { persistent: true });
  await channel.waitForConfirms();
  await broker.restart();
  await runJob(clientOf(broker), "move", "from", { to: "to" });
  const moved = await drain(await broker.channel(), "to");
  expect(moved.map(({ content }, i) => content.equals(bodies[i]))).toEqual(bodies.map(() => true));
});

test("a dry run counts what a move would do, and changes nothing", async () => {
  const { channel, move } = await start({ count: 1500 });
  await channel.get("from");
  const outcome = {
    state: "done",
    processed: 1200,
    targets: [{ queue: "to", messages: 1200 }],
    skipped: { in_use: 1 },
  };
  expect(await move({ count: 1200, dry_run: true })).toMatchObject(outcome);
  expect([await readyCount(channel, "from"), await readyCount(channel, "to")]).toEqual([1499, 0]);
  expect(await move({ count: 1200 })).toMatchObject(outcome);
});

test("each message goes back to where it last died, under the address that it had there", async () => {
  const { api, channel } = await startWithDeadLetters();
  for (const queue of ["other", "doomed"]) await declare(channel, queue, "classic", TO_DEAD);
  await channel.bindQueue("work", "amq.topic", "order.*");
  channel.publish("amq.topic", "order.paid", Buffer.from("1"));
  for (const [i, queue] of ["other", "doomed", "dead"].entries()) await publish(channel, queue, [i + 2]);
  for (const queue of ["work", "other", "doomed"]) await kill(channel, queue, 1);
  await channel.deleteQueue("doomed");
  // By way of another queue, where the messages keep their history.
  await declare(channel, "parked");
  await runJob(api, "move", "dead", { to: "parked" });

  expect(await runJob(api, "move", "parked", { to_origin: true })).toMatchObject({
    processed: 2,
    targets: [
      { queue: "work", messages: 1 },
      { queue: "other", messages: 1 },
    ],
    skipped: { no_origin: 2 },
  });
  expect(await drainNumbers(channel, "parked")).toEqual([4, 3]);
  expect(await drainNumbers(channel, "other")).toEqual([2]);
  expect((await channel.get("work")).fields).toMatchObject({ exchange: "amq.topic", routingKey: "order.paid" });
});

test("a moved message has all its deliveries again, and its deaths go on being counted", async () => {
  const { api, channel } = await startWithDeadLetters("quorum", { "x-delivery-limit": 2 });
  channel.sendToQueue("work", Buffer.from("1"), { headers: { "x-delivery-count": 7 } });
  await channel.waitForConfirms();
  const failUntilDead = async () => {
    const counts = [];
    for (let message = await channel.get("work"); message; message = await channel.get("work")) {
      counts.push(message.properties.headers["x-delivery-count"]);
      channel.reject(message, true);
    }
    await untilReady(channel, "dead", 1);
    return counts;
  };
  expect(await failUntilDead()).toEqual([7, 1, 2]);
  channel.reject(await channel.get("dead"), true);
  await untilReady(channel, "dead", 1);
  await runJob(api, "move", "dead", { to_origin: true });
  expect(await failUntilDead()).toEqual([undefined, 1, 2]);
  expect((await browseAll(api, "dead"))[0].deaths).toMatchObject([
    { queue: "work", reason: "delivery_limit", count: 2 },
  ]);
});

test("a message that is moved back takes its old way again, and is not dropped as a cycle", async () => {
  const { api, channel } = await startWithDeadLetters("classic", { "x-message-ttl": 0 });
  await declare(channel, "first", "classic", { ...TO_DEAD, "x-dead-letter-routing-key": "work", "x-message-ttl": 0 });
  await publish(channel, "first", [1]);
  await untilReady(channel, "dead", 1);
  await runJob(api, "move", "dead", { to: "first" });
  await untilReady(channel, "dead", 1);
  expect((await browseAll(api, "dead"))[0].deaths).toMatchObject([
    { queue: "work", count: 2 },
    { queue: "first", count: 2 },
  ]);
});

test("a moved message keeps its priority and its expiration, and stays on disk if it was", async () => {
  const { broker, api, channel } = await startWithDeadLetters();
  await declare(channel, "to", "classic", { ...TO_DEAD, "x-max-priority": 9 });
  channel.sendToQueue("work", Buffer.from("1"), { persistent: false });
  channel.sendToQueue("work", Buffer.from("2"), { persistent: false, priority: 9 });
  await channel.waitForConfirms();
  await runJob(api, "move", "work", { to: "to" });
  await broker.restart();
  expect(numbersIn(await browseAll(api, "to"))).toEqual([2, 1]);

  const next = await broker.channel();
  await next.purgeQueue("to");
  // Only the head of a queue expires, so the second of these waits for the move.
  await publish(next, "work", [3]);
  next.sendToQueue("work", Buffer.from("4"), { expiration: 50 });
  await next.waitForConfirms();
  await runJob(api, "move", "work", { to: "to", filter: { contains: "4" } });
  await untilReady(next, "dead", 1);
  expect(await browseAll(api, "dead")).toMatchObject([{ payload: "4", deaths: [{ queue: "to", reason: "expired" }] }]);
});

test.for(["drop-head", "reject-publish", "reject-publish-dlx"])(
  "a move waits for room in a full target with %s, and loses nothing",
  async (overflow) => {
    const { api, channel } = await start({ toArguments: { ...TO_DEAD, "x-max-length": 3, "x-overflow": overflow } });
    await declare(channel, "dead");
    const job = await startJob(api, "move", "from", { to: "to" });
    await untilJob(api, job, { state: "running", processed: 3, reason: "queue 'to' in vhost '/' is full" });
    expect(await readyCount(channel, "from")).toBe(7);

    const deliveries = await consume(channel, "to", { noAck: true });
    expect(await jobAtEnd(api, job)).toMatchObject({ state: "done", processed: 10, reason: null });
    expect((await deliveries.atLeast(10)).map(numberOf)).toEqual(range(1, 10));
    expect(await readyCount(channel, "dead")).toBe(0);
  },
);

test.for([
  ["drop-head", "quorum", 1],
  ["drop-head", "classic", 2],
  ["reject-publish-dlx", "classic", 1],
])(
  "a move costs a target with %s nothing when a publisher takes its room (%s, %i nodes)",
  async ([overflow, type, size]) => {
    const nodes = size === 1 ? [await startBroker()] : (await startCluster(size)).nodes;
    const [api, source, target] = [clientOf(nodes[0]), await nodes[0].channel(), await nodes.at(-1).channel()];
    await declare(source, "from");
    await declare(target, "dead");
    await declare(target, "to", type, { ...TO_DEAD, "x-max-length": 3, "x-overflow": overflow });
    await publish(source, "from", range(1, 3));
    // The first scan chooses the messages. The second sends them, after the move has seen that the target is empty.
    const { scan } = QueueBrowser.prototype;
    const spy = vi.spyOn(QueueBrowser.prototype, "scan");
    onTestFinished(() => spy.mockRestore());
    spy.mockImplementationOnce(scan).mockImplementationOnce(async function (...given) {
      await publish(target, "to", [11, 12]);
      return scan.apply(this, given);
    });
    const job = await startJob(api, "move", "from", { to: "to" });
    await untilJob(api, job, { state: "running", processed: 1, reason: "queue 'to' in vhost '/' is full" });

    const deliveries = await consume(target, "to", { noAck: true });
    expect(await jobAtEnd(api, job)).toMatchObject({ state: "done", processed: 3 });
    expect((await deliveries.atLeast(5)).map(numberOf)).toEqual([11, 12, 1, 2, 3]);
    expect(await readyCount(target, "dead")).toBe(0);
  },
);

test.for([
  ["is cancelled", ({ api }, { id }) => api.delete(`/message-jobs/%2F/${id}`), "cancelled", null],
  ["loses its target", ({ channel }) => channel.deleteQueue("to"), "failed", "the target 'to' was deleted"],
  [
    "loses its permission",
    ({ api }) => api.put("/permissions/%2F/guest", { configure: ".*", write: "^$", read: ".*" }),
    "failed",
    expect.stringContaining("write access to exchange 'amq.default'"),
  ],
])("a move that %s leaves the rest in the source", async ([, interrupt, state, reason]) => {
  const started = await start({ toArguments: { "x-max-length": 3 } });
  const job = await startJob(started.api, "move", "from", { to: "to" });
  await untilJob(started.api, job, { processed: 3 });
  await interrupt(started, job);
  expect(await jobAtEnd(started.api, job)).toMatchObject({ state, reason, processed: 3 });
  expect(await drainNumbers(started.channel, "from")).toEqual(range(4, 10));
});

test("a move that makes no progress fails, and says why", async () => {
  const broker = await startBroker({}, { clockRate: 100 });
  const { api } = await start({ broker, toArguments: { "x-max-length": 0 } });
  await untilJob(api, await startJob(api, "move", "from", { to: "to" }), {
    state: "failed",
    reason: "no progress for 60 s: queue 'to' in vhost '/' is full",
  });
});

test("messages on their way stay in the source, and are ready again if the target is deleted first", async () => {
  const { broker, api, channel } = await start({ type: "quorum" });
  broker.disk.hold();
  const deleted = api.delete("/queues/%2F/to");
  await broker.disk.holding();
  const job = await startJob(api, "move", "from", { to: "to" });
  await eventually(async () =>
    expect(await api.get("/queues/%2F/from")).toMatchObject({ messages_unacknowledged: 10 }),
  );
  broker.disk.release();
  await deleted;
  expect(await jobAtEnd(api, job)).toMatchObject({ state: "failed", processed: 0 });
  expect(await drainNumbers(channel, "from")).toEqual(range(1, 10));
});

test("an alarm holds a move, but not a deletion", async () => {
  const { broker, api } = await start();
  broker.disk.freeBytes = 0;
  await broker.logged({ resource: "disk", level: "warn" });
  const job = await startJob(api, "move", "from", { to: "to" });
  await untilJob(api, job, { processed: 0, reason: expect.stringContaining("low on disk") });
  expect(await runJob(api, "delete", "from", { count: 4 })).toMatchObject({ state: "done", processed: 4 });
  broker.disk.freeBytes = 2 ** 40;
  expect(await jobAtEnd(api, job)).toMatchObject({ state: "done", processed: 6 });
});

test("a move ends although its messages keep coming back", async () => {
  const { api, channel } = await startWithDeadLetters("classic", { "x-message-ttl": 0 });
  await publish(channel, "work", range(1, 3000));
  await untilReady(channel, "dead", 3000);
  expect(await runJob(api, "move", "dead", { to_origin: true })).toMatchObject({ state: "done", processed: 3000 });
  await untilReady(channel, "dead", 3000);
});

test.for(QUEUE_TYPES)("a move and a consumer of its %s source get each message once between them", async (type) => {
  const { api, channel, move } = await start({ type, count: 5000 });
  const consumed = [];
  await channel.prefetch(20);
  await channel.consume("from", (message) => {
    consumed.push(numberOf(message));
    channel.ack(message);
  });
  const { processed } = await move();
  await eventually(async () => expect(await api.get("/queues/%2F/from")).toMatchObject({ messages: 0 }));
  const moved = await drainNumbers(channel, "to");
  expect(moved).toHaveLength(processed);
  expect([...moved, ...consumed].sort((a, b) => a - b)).toEqual(range(1, 5000));
});

test("a message that failed too often to stay in line is delivered when those ahead of it are deleted", async () => {
  const { api, channel } = await start({ type: "quorum", count: 3 });
  for (let left = 20; left > 0; left--) channel.reject(await channel.get("from"), true);
  await untilReady(channel, "from", 3);
  const ids = (await browseAll(api, "from")).slice(1).map(({ id }) => id);
  await runJob(api, "delete", "from", { ids });
  expect(numberOf(await channel.get("from"))).toBe(1);
});

test.for(QUEUE_TYPES)(
  "SIGKILL during a move between %s queues loses nothing, and repeats one round at most",
  async (type) => {
    const count = 12_000;
    const { broker, api } = await start({ type, count, broker: await spawnBroker() });
    const job = await startJob(api, "move", "from", { to: "to" });
    while ((await jobNow(api, job)).processed === 0);
    await broker.killAndRestart();

    const channel = await broker.channel();
    expect(await api.status("GET", `/message-jobs/%2F/${job.id}`)).toBe(404);
    expect((await runJob(api, "move", "from", { to: "to" })).processed).toBeGreaterThan(0);
    const moved = await drainNumbers(channel, "to");
    expect([...new Set(moved)]).toEqual(range(1, count));
    expect(moved.length).toBeLessThanOrEqual(count + 1000);
  },
);

test("each job but a dry run is recorded with its user and its outcome, and without its filter", async () => {
  const { broker, api, move } = await start();
  await move({ dry_run: true });
  const { id } = await move({ count: 2 });
  await runJob(api, "copy", "from", { to: "to", filter: { contains: "a secret" } });
  await runJob(api, "delete", "from");
  const events = (await api.get("/events?type=messages")).reverse();
  expect(events.filter(({ type }) => type === "messages.job_started")).toHaveLength(3);
  expect(events.filter(({ type }) => type !== "messages.job_started")).toMatchObject([
    { type: "messages.moved", subject: "from", by: { user: "guest" }, details: { job: id, to: "to", messages: 2 } },
    { type: "messages.copied", details: { messages: 0 } },
    { type: "messages.deleted", details: { messages: 8, state: "done" } },
  ]);
  expect(JSON.stringify(broker.log.items)).not.toContain("a secret");
});

test("a job takes the permissions to read and to write, and only readers of its queue see it", async () => {
  const { broker, api, move } = await start();
  const job = await move({ count: 1 });
  await api.put("/users/ann", { password: "ann", tags: "administrator" });
  const ann = clientOf(broker, "ann:ann");
  const statusesWith = async (read, write) => {
    await api.put("/permissions/%2F/ann", { configure: "", read, write });
    const start = (action, order) => ann.status("POST", `/queues/%2F/from/messages/${action}`, { ...order, count: 1 });
    return [await start("move", { to: "to" }), await start("copy", { to_origin: true }), await start("delete")];
  };
  expect(await statusesWith("^to$", ".*")).toEqual([401, 401, 401]);
  expect(await ann.get("/message-jobs")).toEqual([]);
  expect(await ann.status("DELETE", `/message-jobs/%2F/${job.id}`)).toBe(404);
  expect(await statusesWith("^from$", "^$")).toEqual([401, 401, 202]);
  expect(await statusesWith("^from$", "^amq.default$")).toEqual([202, 202, 202]);
});

test("a bad order is refused with its cause, and changes nothing", async () => {
  const { api, channel } = await start({ toArguments: { "x-max-length": 0 } });
  for (const [action, order, status, reason] of [
    ["move", {}, 400, "either 'to' or 'to_origin'"],
    ["move", { to: "to", to_origin: true }, 400, "either 'to' or 'to_origin'"],
    ["copy", { to: "from" }, 400, "its own target"],
    ["move", { to: "none" }, 404, "no queue 'none'"],
    ["delete", { to: "to" }, 400, '"to"'],
    ["delete", { dryrun: true }, 400, "dryrun"],
    ["delete", { filter: { contain: "1" } }, 400, "contain"],
    ["delete", { filter: { contains: "" } }, 400, "must not be empty"],
    ["delete", { count: 0 }, 400, "count"],
    ["delete", { ids: ["first"] }, 400, "ids[0]"],
    ["delete", { ids: range(1, 10_001) }, 400, "ids"],
  ]) {
    const refused = await api.attempt("POST", `/queues/%2F/from/messages/${action}`, order);
    expect(refused).toMatchObject({ status, body: { reason: expect.stringContaining(reason) } });
  }
  for (let left = 8; left > 0; left--) await startJob(api, "move", "from", { to: "to" });
  expect((await api.attempt("POST", "/queues/%2F/from/messages/delete")).body.reason).toMatch("8 message jobs");
  expect(await readyCount(channel, "from")).toBe(10);
});
