import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { at, HOUR_MS, send, untilCounts } from "../delays/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, publishOne, range, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { expectFailure, operatorOf, Weir } from "./processes.ts";

/** `dead` has the messages 1 to 6, which `jobs` rejected, and then one that never died. */
async function withDeadLetters() {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "dead");
  await declare(channel, "jobs", "classic", { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" });
  for (const n of range(1, 6)) {
    const options = { headers: { tenant: n % 2 ? "acme" : "other", "a\u001b[2J": n }, contentType: "text/\nplain" };
    await publishOne(channel, "jobs", Buffer.from(`${n} a&b\u001b[2J\nMessage 9`), options);
    channel.reject(await channel.get("jobs"), false);
  }
  await eventually(async () => expect(await readyCount(channel, "dead")).toBe(6));
  await publishOne(channel, "dead", Buffer.of(0x37, 0xff));
  return { channel, ...operatorOf(broker) };
}

test("peek shows bodies, properties and deaths as plain text, and takes nothing", async () => {
  const { channel, weir, attempt } = await withDeadLetters();
  const text = await weir(["queue", "peek", "dead", "--contains", "3 a&b"]);
  expect(text.replace(/\d{4}-[\d:.TZ-]+/g, "TIME")).toBe(
    [
      "Message 3: ready, in the queue since TIME",
      "  exchange          (default)",
      "  routing_key       dead",
      "  content_type      text/\\nplain",
      '  header            tenant = "acme"',
      "  header            a\\u001b[2J = 3",
      "  died              in jobs as rejected, 1 time (TIME)",
      "  body              19 bytes",
      "  | 3 a&b\\u001b[2J",
      "  | Message 9",
      "",
      "1 of the 7 messages in dead shown, after a search of 7.",
      "",
    ].join("\n"),
  );
  expect(await weir("queue peek dead --id 7")).toContain("2 bytes, in base64\n  | N/8=\n");
  expect(await weir("queue peek dead --id 1 --truncate 3")).toContain("19 bytes, cut to 3 (see --truncate)\n  | 1 a\n");

  const filters = "-H tenant=acme -H x-death -k jobs --reason rejected --origin jobs --state ready --since 1h";
  const search = `queue peek dead ${filters} --until 2999-01-01 --count 2 --formatter json`;
  const { stdout, stderr } = await attempt(search);
  expect(JSON.parse(stdout)).toMatchObject([{ id: "1", deaths: [{ queue: "jobs" }] }, { id: "3" }]);
  expect(JSON.parse(await weir(`${search} ${/--cursor \S+/.exec(stderr)[0]}`))).toMatchObject([{ id: "5" }]);
  expectFailure(await attempt("queue peek dead --id 99"), "no message '99'");
  expect((await channel.get("dead")).fields).toMatchObject({ redelivered: false, messageCount: 6 });
});

test("messages are copied, discarded and moved back, after a dry run that changes nothing", async () => {
  const { channel, weir } = await withDeadLetters();
  await declare(channel, "debug");
  expect(await weir("queue move dead --to-origin --dry-run")).toMatch(
    /^6 messages would be moved from dead\.\n {2}6 to jobs\nPassed over 1 message without an origin.*\nNothing was changed/,
  );
  expect(await weir("queue copy dead --to debug --id 2 --id 7")).toBe(
    "2 messages were copied from dead.\n  2 to debug\n",
  );
  expect(await weir("queue discard dead -H tenant=other --count 1")).toBe("1 message was discarded from dead.\n");
  expect(JSON.parse(await weir("queue move dead --to-origin --formatter json"))).toMatchObject({
    state: "done",
    processed: 5,
  });
  expect(await drainNumbers(channel, "debug")).toEqual([2, 7]);
  expect(await drainNumbers(channel, "jobs")).toEqual([1, 3, 4, 5, 6]);
  expect(await drainNumbers(channel, "dead")).toEqual([7]);
});

test("release ends the wait of the delayed messages that it selects, and of no others", async () => {
  const broker = await startBroker();
  const [channel, { weir, attempt }] = [await broker.channel(), operatorOf(broker)];
  await declare(channel, "jobs", "quorum");
  const delayed = range(1, 3).map((n) => [n, { ...at(Date.now() + HOUR_MS), tenant: n === 2 ? "acme" : "other" }]);
  await send(channel, "", "jobs", [...delayed, [4]]);
  expect(await weir("queue release jobs --dry-run")).toMatch(/^3 messages would be released from jobs\.\n/);
  expect(await drainNumbers(channel, "jobs")).toEqual([4]);

  expect(await weir("queue release jobs -H tenant=acme")).toBe("1 message was released from jobs.\n");
  await untilCounts(broker, "jobs", { messages_ready: 1, messages_delayed: 2 });
  expect(await drainNumbers(channel, "jobs")).toEqual([2]);
  expect(JSON.parse(await weir("queue release jobs --formatter json"))).toMatchObject({ state: "done", processed: 2 });
  await untilCounts(broker, "jobs", { messages_ready: 2, messages_delayed: 0 });
  expect(await drainNumbers(channel, "jobs")).toEqual([1, 3]);
  expectFailure(await attempt("queue release none"), "no queue 'none'");
});

test("a move that waits says why, and Ctrl-C or weir queue cancel stops it with nothing lost", async () => {
  const broker = await startBroker();
  const [channel, { weir }] = [await broker.channel(), operatorOf(broker)];
  await declare(channel, "from");
  await declare(channel, "full", "classic", { "x-max-length": 3, "x-overflow": "reject-publish" });
  await publish(channel, "from", range(1, 10));
  const mover = new Weir(["queue", "move", "from", "--to", "full", "--url", broker.managementUrl]);
  await mover.waitFor("stderr", /moved 3 messages so far.*waiting, because .*full/);
  expect(await mover.kill("SIGINT")).toMatchObject({
    status: 1,
    stdout: "3 messages were moved from from.\n  3 to full\n",
    stderr: expect.stringMatching(/cancelling the job.*\nweir: the job was cancelled before its end\n$/),
  });

  const { id } = JSON.parse(await weir("queue move from --to full --detach --formatter json"));
  expect(await weir("queue jobs id state")).toMatch(new RegExp(`^${id} +running\\n\\w+ +cancelled$`, "m"));
  expect(await weir(`queue cancel ${id}`)).toMatch(/^The job is cancelled.\n0 messages were moved/);
  expect([await drainNumbers(channel, "full"), await drainNumbers(channel, "from")]).toEqual([
    range(1, 3),
    range(4, 10),
  ]);
});

test("a job that fails says how far it got", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "from");
  await declare(channel, "full", "classic", { "x-max-length": 1, "x-overflow": "reject-publish" });
  await publish(channel, "from", range(1, 3));
  const outcome = operatorOf(broker).attempt("queue move from --to full");
  await eventually(async () => expect(await clientOf(broker).get("/message-jobs")).toMatchObject([{ processed: 1 }]));
  await channel.deleteQueue("full");
  expect(await outcome).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^1 message was moved/),
    stderr: expect.stringContaining("the job failed: the target 'full' was deleted"),
  });
});

test("weir events says who did what, the newest last", async () => {
  const broker = await startBroker();
  const [channel, api, { weir }] = [await broker.channel(), clientOf(broker), operatorOf(broker)];
  await declare(channel, "a\u001b[2J");
  await publish(channel, "a\u001b[2J", [1, 2]);
  await channel.purgeQueue("a\u001b[2J");
  await api.put("/users/ann", { password: "hunter2", tags: "" });
  expect((await weir("events --type queue.purged --type user --by guest --since 1h")).split("\n")).toEqual([
    expect.stringMatching(/^time +node +type +vhost +subject +by +details$/),
    expect.stringMatching(/^\S+Z +weir +queue\.purged +\/ +a\\u001b\[2J +guest@127\.0\.0\.1:\d+ +messages=2$/),
    expect.stringMatching(/ user\.\w+ +- +ann +guest@/),
    "",
  ]);
  expect(JSON.parse(await weir("events --subject ann --count 1 --formatter json"))).toMatchObject([{ subject: "ann" }]);
});
