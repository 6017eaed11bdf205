import { expect, test } from "vitest";
import { clientOf, EVERYTHING } from "../api/support.ts";
import { startBroker } from "../support/broker.ts";
import { run } from "./processes.ts";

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
