import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { clientOf, EVERYTHING } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { expectFailure, numberedLines, run } from "./processes.ts";

const [USER, PASSWORD] = ["åsa", "lösen€🔑"];

test.each([
  ["as it is", (text) => text],
  ["percent-encoded", encodeURIComponent],
])("every command takes a login that is not ASCII, %s", async (_, spell) => {
  const broker = await startBroker();
  const typed = Buffer.from(`${PASSWORD}\r\n`).toString("latin1");
  await run(["user", "add", USER, "--tags", "administrator", "--url", broker.managementUrl], typed);
  await clientOf(broker).put(`/permissions/%2F/${encodeURIComponent(USER)}`, EVERYTHING);
  const login = `${spell(USER)}:${spell(PASSWORD)}`;
  const url = `amqp://${login}@127.0.0.1:${broker.port}`;
  const env = { WEIR_URL: url, WEIR_API_URL: `http://${login}@${new URL(broker.managementUrl).host}` };
  for (const words of [
    "publish a",
    `shovel a --from ${url} --to-queue b --queue-type classic`,
    "consume b --count 1",
    "perf -C 1",
    "queue list",
  ]) {
    const { status, stderr } = await run(words.split(" "), "line", { env });
    expect(status, `${words}: ${stderr}`).toBe(0);
  }
});

test("amqps:// carries a message of many frames, and only to a broker whose certificate is trusted", async () => {
  const file = (name) => fileURLToPath(new URL(`../access/certificates/${name}`, import.meta.url));
  const broker = await startBroker({
    "listeners.ssl.default": 0,
    "ssl_options.certfile": file("server.crt"),
    "ssl_options.keyfile": file("server.key"),
  });
  const WEIR_URL = `amqps://127.0.0.1:${broker.tlsPort}`;
  expectFailure(await run(["publish", "q"], "", { env: { WEIR_URL } }), /cannot connect.*certificate/);
  const [body, env] = [numberedLines(1, 100_000), { WEIR_URL, NODE_EXTRA_CA_CERTS: file("ca.crt") }];
  expect((await run(["publish", "q", "--whole"], body, { env })).status).toBe(0);
  expect((await run(["consume", "q", "--count", "1"], "", { env })).stdout).toBe(`${body}\n`);
});
