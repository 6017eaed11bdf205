import { expect, test } from "vitest";
import { outcomeOf, publishing } from "../access/support.ts";
import { consume, openChannel, readyCount } from "../support/clients.ts";
import { inSeconds, makeKey } from "./issuer.ts";
import {
  closeOf,
  connectWith,
  lastCause,
  movableWallClock,
  renew,
  shortenCoolDown,
  startWithIssuer,
} from "./support.ts";

const YEAR_SECONDS = 365 * 86_400;

test("a connection ends when its latest token does, however far off that is, and its deliveries go back", async () => {
  const pass = movableWallClock();
  const { issuer, broker } = await startWithIssuer();
  const [brief, renewed, lasting, endless] = await Promise.all(
    [600, 600, YEAR_SECONDS, undefined].map((seconds) =>
      connectWith(broker, issuer.token({ exp: seconds && inSeconds(seconds) })),
    ),
  );
  const [channel, guest] = [await openChannel(brief), await broker.channel()];
  await channel.assertQueue("q");
  await publishing("", "q")(channel);
  await (await consume(channel, "q")).atLeast(1);
  await renew(renewed, issuer.token({ exp: inSeconds(1800) }));

  const ended = async (connection, seconds) => {
    const closed = closeOf(connection);
    pass(seconds);
    expect(await closed).toMatch(/320.*the token of user 'ada' has expired/);
  };
  await ended(brief, 601);
  await (await consume(guest, "q")).atLeast(1);
  expect(await readyCount(await openChannel(renewed), "q")).toBe(0);
  await ended(renewed, 1200);
  await openChannel(lasting);
  await ended(lasting, YEAR_SECONDS);
  await openChannel(endless);
});

test("a renewal changes the permissions of running publishers and consumers", async () => {
  const { issuer, broker } = await startWithIssuer();
  const connection = await connectWith(broker, issuer.token());
  const channel = await openChannel(connection);
  for (const queue of ["kept", "lost"]) await channel.assertQueue(queue);
  const [kept, lost] = [await consume(channel, "kept"), await consume(channel, "lost")];
  await publishing("amq.direct", "key")(channel);

  await renew(connection, issuer.token({ scope: "weir.read:*/kept" }));
  expect(await lost.atLeast(1)).toEqual([null]);
  await publishing("", "kept")(await broker.channel());
  expect((await kept.atLeast(1))[0].content.toString()).toBe("hello");
  expect(await outcomeOf(channel, publishing("amq.direct", "key"))).toMatch(/^ACCESS_REFUSED - write access/);

  await renew(connection, issuer.token());
  expect(await outcomeOf(await openChannel(connection), publishing("amq.direct", "key"))).toBe("ok");
});

test("what follows a renewal waits for it, also when its key is new", async () => {
  shortenCoolDown();
  const { issuer, broker } = await startWithIssuer();
  const connection = await connectWith(broker, issuer.token({ scope: "weir.read:*/*" }));
  const channel = await openChannel(connection);
  issuer.keys.unshift(makeKey("second"));
  const renewed = renew(connection, issuer.token());
  expect(await outcomeOf(channel, () => channel.assertQueue("q"))).toBe("ok");
  await renewed;
});

test("a renewal that is bad, for another user or for another vhost closes the connection", async () => {
  const { issuer, broker } = await startWithIssuer();
  const refusalOf = async (secret) => {
    const connection = await connectWith(broker, issuer.token());
    const closed = closeOf(connection);
    renew(connection, secret).catch(() => {});
    return `${await closed} ${lastCause(broker)}`;
  };
  expect(await refusalOf(issuer.token({ scope: "weir.read:shop/*" }))).toMatch(/530.*access to vhost '\/' refused/);
  expect(await refusalOf(issuer.token({ sub: "bob" }))).toMatch(/530.*for another user, 'bob'/);
  expect(await refusalOf(issuer.token({ exp: inSeconds(-1) }))).toMatch(/530.*has expired/);
  expect(await refusalOf("guest")).toMatch(/530.*no JWT/);
  expect(JSON.stringify(broker.log.items)).not.toMatch(/eyJ/);
});

test("a token gives nothing to a connection that logged in with a password", async () => {
  const { issuer, broker } = await startWithIssuer();
  await broker.api("PUT", "/permissions/%2F/guest", { configure: "", write: "", read: "" });
  const connection = await broker.connect();
  await renew(connection, issuer.token({ sub: "guest" }));
  expect(await outcomeOf(await openChannel(connection), publishing("", "q"))).toMatch(/^ACCESS_REFUSED/);
});
