import { once } from "node:events";
import { createServer } from "node:net";
import { connect } from "amqplib";
import { expect, onTestFinished } from "vitest";
import { serveArgs, temporaryDirectory, Weir } from "../support/processes.ts";

export { serveArgs, temporaryDirectory, Weir };

export function run(args, input = "", options = {}) {
  const weir = new Weir(args, options);
  weir.child.stdin.end(input, "latin1");
  return weir.exited;
}

/** A real `weir serve`. It takes a second to start, so where only a client is tested, use `support/broker.ts`. */
export async function serve(extraArgs = [], { dataDir = temporaryDirectory(), env = {} } = {}) {
  const weir = new Weir([...serveArgs(dataDir), ...extraArgs], { env });
  const listening = JSON.parse(await weir.waitFor("stdout", /^.*"msg":"listening".*\n/m));
  const restart = () => serve([...extraArgs, "--amqp-port", new URL(listening.amqp).port], { dataDir, env });
  return { weir, listening, url: listening.amqp, dataDir, restart };
}

/** For setting a queue up and looking into it. The connection ends with the broker. */
export async function openChannel(url) {
  const connection = await connect(url);
  connection.on("error", () => {});
  return connection.createConfirmChannel();
}

/** Holds a port, and hangs up on whoever connects to it. */
export async function occupyPort() {
  const server = createServer((socket) => socket.resume().end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

export function expectFailure({ status, stderr }, cause) {
  expect(stderr).toMatch(/^weir: [^\n]+\n$/);
  expect(stderr).toMatch(cause);
  expect(status).toBe(1);
}

export function numberedLines(first, last) {
  return Array.from({ length: last - first + 1 }, (_, index) => `${first + index}\n`).join("");
}

/** Runs commands against a broker. `weir` expects a quiet success and returns stdout, and `attempt` returns any outcome. */
export function operatorOf(broker) {
  const env = { WEIR_API_URL: broker.managementUrl, WEIR_URL: broker.url };
  const attempt = (args, input) => run(typeof args === "string" ? args.split(" ") : args, input, { env });
  const weir = async (args, input) => {
    const { status, stdout, stderr } = await attempt(args, input);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    return stdout;
  };
  return { weir, attempt };
}
