import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Connector } from "../../src/peers/connector.ts";

test("a peer's closed port is reported only once the peer has had time to start", async () => {
  const warnings = [];
  let [nowMs, dial] = [50_000, undefined];
  const options = {
    name: "n1",
    secrets: () => ["secret"],
    logger: { warn: (fields, msg) => warnings.push({ ...fields, msg }) },
    clock: {
      nowMs: () => nowMs,
      every(_, action) {
        dial = action;
      },
    },
    network: {
      listenSecure: async () => ({}),
      connectSecure: () => Promise.reject(Object.assign(new Error("refused"), { code: "ECONNREFUSED" })),
    },
  };
  const owner = { hello: () => ({}), missing: () => [{ name: "n2", host: "127.0.0.1", port: 2 }] };
  await new Connector(options, owner).open({ host: "127.0.0.1", port: 1 });
  await nextTurn();
  expect(warnings).toEqual([]);
  nowMs += 10_000;
  dial();
  await nextTurn();
  expect(warnings).toEqual([{ msg: "peer cannot be reached", peer: "n2", address: "127.0.0.1:2", reason: "refused" }]);
});
