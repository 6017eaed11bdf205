// An alarm keeps the node from reading a publisher, and so from reading its new token.
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { nodeClock } from "../../src/platform/clock.ts";
import { TICK_MS } from "../../src/transport/heartbeats.ts";
import { outcomeOf, publishing } from "../access/support.ts";
import { openRhea, queueAt } from "../support/amqp10.ts";
import { consume, openChannel, readyCount } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { inSeconds } from "./issuer.ts";
import { closeOf, connectWith, movableWallClock, renew, startWithIssuer } from "./support.ts";

const EXPIRED = /the token of user 'ada' has expired/;

async function withTicks() {
  const every = vi.spyOn(nodeClock, "every");
  onTestFinished(() => every.mockRestore());
  const pass = movableWallClock();
  const { issuer, broker } = await startWithIssuer({ heartbeat: 0 });
  const guest = await broker.channel();
  await guest.assertQueue("q");
  const tickers = every.mock.calls.filter(([periodMs]) => periodMs === TICK_MS);
  /** Runs the timers of the connections, as if this much time had passed. */
  const tick = (seconds) => {
    for (let ms = 0; ms < 1000 * seconds; ms += TICK_MS) for (const [, action] of tickers) action();
  };
  return { issuer, broker, guest, pass, tick };
}

test("a blocked publisher outlasts its token until its renewal can be read, and may only publish", async () => {
  const { issuer, broker, guest, pass, tick } = await withTicks();
  const open = () => connectWith(broker, issuer.token({ exp: inSeconds(600) }));
  const [renewing, late, consuming, idle] = await Promise.all([open(), open(), open(), open()]);
  const channels = await Promise.all([renewing, late, consuming].map((connection) => openChannel(connection)));
  await channels[2].assertQueue("other");
  await consume(channels[2], "other");
  broker.memory.usedBytes = 1e9;
  await broker.logged({ event: "alarm.raised" });
  const confirms = channels.map((channel) => publishing("", "q")(channel).catch(() => {}));
  await Promise.all([renewing, late, consuming].map((connection) => once(connection, "blocked")));
  const renewed = renew(renewing, issuer.token({ exp: undefined }));

  const closes = [consuming, idle].map(closeOf);
  tick(1);
  pass(601);
  for (const closed of closes) expect(await closed).toMatch(EXPIRED);
  tick(60);
  broker.memory.usedBytes = 0;
  await Promise.all([renewed, ...confirms]);
  expect(await readyCount(guest, "q")).toBe(2);
  expect(await outcomeOf(channels[1], (channel) => channel.get("q"))).toMatch(/^ACCESS_REFUSED - read access/);

  const closed = closeOf(late);
  tick(30);
  expect(await closed).toMatch(EXPIRED);
  expect(await channels[0].get("q")).toBeTruthy();
});

test("so does a publisher of AMQP 1.0, but it does not outlast its virtual host", async () => {
  const { issuer, broker, pass, tick } = await withTicks();
  const connection = await openRhea(broker, { password: issuer.token() });
  const sender = connection.open_sender(queueAt("q"));
  await once(sender, "sendable");
  broker.memory.usedBytes = 1e9;
  await eventually(() => expect(sender.session.outgoing.remote_window).toBe(0));
  tick(1);
  pass(3601);
  tick(60);
  await once(connection.open_sender(queueAt("q")), "sender_open");
  const closed = once(connection, "connection_error");
  await broker.api("DELETE", "/vhosts/%2F");
  await closed;
  expect(connection.error.description).toMatch(/vhost '\/' is deleted/);
});
