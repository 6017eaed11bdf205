import { onTestFinished, vi } from "vitest";
import { nodeClock } from "../../src/platform/clock.ts";
import { startBroker } from "../support/broker.ts";
import { openConnection } from "../support/clients.ts";
import { shortenPause } from "../support/timers.ts";
import { Issuer } from "./issuer.ts";

/** In place of the 2 s between two fetches of the issuer's keys. */
export const COOL_DOWN_MS = 100;
export const shortenCoolDown = () => shortenPause(2000, COOL_DOWN_MS);

export async function startIssuer() {
  const issuer = await new Issuer().start();
  onTestFinished(() => issuer.stop());
  return issuer;
}

export async function startWithIssuer(settings = {}, options = {}) {
  const issuer = await startIssuer();
  return { issuer, broker: await startBroker({ ...issuer.settings, ...settings }, options) };
}

export const connectWith = (broker, token, vhost = "/") =>
  openConnection(`amqp://ignored:${token}@127.0.0.1:${broker.port}/${encodeURIComponent(vhost)}`);

export const callWith = (broker, token, method, path, json?) =>
  broker.api(method, path, json, { authorization: `Bearer ${token}` });

export const statusWith = async (broker, token) => (await callWith(broker, token, "GET", "/whoami")).status;

/** Resolves to "ok", or to the cause that the broker logs for refusing the login. */
export async function loginOutcome(broker, token) {
  const isIn = await connectWith(broker, token).then(Boolean, () => false);
  return isIn ? "ok" : lastCause(broker);
}

export const lastCause = (broker) => broker.log.items.findLast(({ cause }) => cause)?.cause;

export const closeOf = (connection) =>
  new Promise((resolve) => connection.once("close", (error) => resolve(error.message)));

export const renew = (connection, token) => connection.updateSecret(Buffer.from(token), "it is due");

/** Returns a function that moves the wall clock ahead, for the brokers that start from now on. */
export function movableWallClock() {
  let aheadMs = 0;
  const spy = vi.spyOn(nodeClock, "wallMs").mockImplementation(() => Date.now() + aheadMs);
  onTestFinished(() => spy.mockRestore());
  return (seconds) => {
    aheadMs += 1000 * seconds;
  };
}
