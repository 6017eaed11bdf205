import { execFile } from "node:child_process";
import { once } from "node:events";
import { symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { startBroker } from "../../src/index.ts";
import { openChannel, openConnection } from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** An embedded broker that stops with the test. */
export async function embed(options) {
  const broker = await startBroker(options);
  onTestFinished(() => broker.stop());
  return broker;
}

export async function channelTo({ url }) {
  return openChannel(await openConnection(url));
}

export async function getJson({ managementUrl }, path) {
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  return (await fetch(`${managementUrl}/api${path}`, { headers })).json();
}

/** Resolves to the error with which amqplib reports the end. */
export function closing(connection) {
  return new Promise((resolve) => connection.once("close", resolve));
}

export async function isListening(url) {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  return once(socket, "connect").then(
    () => Boolean(socket.destroy()),
    () => false,
  );
}

/** A user's project with these files, in which `weirmq` and `amqplib` are installed. */
export function project(files) {
  const cwd = temporaryDirectory();
  const modules = temporaryDirectory();
  symlinkSync(modules, join(cwd, "node_modules"));
  symlinkSync(ROOT, join(modules, "weirmq"));
  symlinkSync(join(ROOT, "node_modules/amqplib"), join(modules, "amqplib"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return cwd;
}

/** Rejects unless the program ends by itself, with status 0. */
export function runNode(cwd, args, env = {}) {
  return promisify(execFile)(process.execPath, args, { cwd, env, timeout: 50_000 });
}
