// How the checks reach the node in their container. The HTTP API would not do: they know no password, nor its port.
// A socket in Linux's abstract namespace needs no writable directory, and is out of reach from other networks.
import { once } from "node:events";
import { statSync } from "node:fs";
import { connect, createServer } from "node:net";
import { hostname } from "node:os";
import { json } from "node:stream/consumers";
import type { CertificateRow } from "../../admin/certificates.ts";
import type { OpenPort } from "../../admin/listeners.ts";
import { OperatorError } from "../../platform/operator-error.ts";

const MAX_CONNECTIONS = 32;

export interface LocalStatus {
  readonly name: string;
  readonly version: string;
  readonly isServing: boolean;
  readonly nodes: readonly { readonly name: string; readonly alarms: readonly string[] }[];
  readonly listeners: readonly OpenPort[];
  readonly certificates: readonly CertificateRow[];
}

/** RabbitMQ's name for the node in this container, such as `rabbit@host`. */
function ownNodeName(): string {
  return process.env.RABBITMQ_NODENAME || "rabbit";
}

/** Containers may share a network, and are told apart by their root directories. */
function socketOf(nodeName: string): string {
  const { dev, ino } = statSync("/");
  return `\0weir-status-${dev}-${ino}-${nodeName.split("@")[0]}`;
}

/** Tells everyone who connects the status, and reads nothing from them. */
export async function serveStatus(status: () => LocalStatus): Promise<void> {
  const server = createServer((socket) => {
    socket.on("error", () => {}).end(JSON.stringify(status()), () => socket.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(socketOf(ownNodeName())), "listening").catch((cause: NodeJS.ErrnoException) => {
    const reason =
      cause.code === "EADDRINUSE" ? "another node in this container has that RABBITMQ_NODENAME" : cause.code;
    throw new OperatorError(`cannot answer the health checks of ${ownNodeName()}: ${reason}`, { cause });
  });
  // A failed accept affects only the check that was connecting.
  server.on("error", () => {});
}

/** Throws unless the name is that of a node in this container, whose status could otherwise pass for another's. */
export function requireLocal(nodeName: string): void {
  const hostOf = (name: string): string => name.split("@")[1]?.split(".")[0] ?? "";
  if (["", "localhost", hostOf(`@${hostname()}`), hostOf(ownNodeName())].includes(hostOf(nodeName))) return;
  throw new OperatorError(`only the node in this container can be checked, and not ${nodeName}`);
}

export async function askStatus(signal: AbortSignal, nodeName: string = ownNodeName()): Promise<LocalStatus> {
  try {
    return (await json(connect({ path: socketOf(nodeName), signal }))) as LocalStatus;
  } catch (cause) {
    const state = signal.aborted ? "did not answer in time" : "is not running, or is still starting";
    throw new OperatorError(`the node ${nodeName} ${state}`, { cause });
  }
}
