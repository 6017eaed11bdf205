// Clients of AMQP 1.0 for tests: rhea as applications use it, and a raw one that does only what it is told.
import { once } from "node:events";
import { connect } from "node:net";
import rhea from "rhea";
import { onTestFinished } from "vitest";
import { RawConnection } from "./amqp10-endpoints.ts";
import { frameParser } from "./amqp10-frames.ts";

export { SETTLED } from "./amqp10-endpoints.ts";

export function queueAt(name) {
  return `/queues/${encodeURIComponent(name)}`;
}

/** An open connection of rhea, which ends with the test. Errors reach the test through the endpoints' own events. */
export async function openRhea({ port }, options = {}) {
  const container = rhea.create_container().on("error", () => {});
  const login = { username: "guest", password: "guest" };
  const connection = container.connect({ host: "127.0.0.1", port, reconnect: false, ...login, ...options });
  connection.on("disconnected", () => {});
  // Only an error stops rhea's timers.
  onTestFinished(() => void connection.socket.destroy(new Error("the test is over")));
  await once(connection, "connection_open");
  return connection;
}

/** A session on a new raw connection. */
export async function rawSession(broker, open, begin) {
  return (await (await RawPeer.connect(broker.port)).open(open)).begin(begin);
}

export class RawPeer extends RawConnection {
  static async connect(port) {
    const socket = connect({ host: "127.0.0.1", port, noDelay: true });
    onTestFinished(() => void socket.destroy());
    await once(socket, "connect");
    return new RawPeer(socket);
  }

  constructor(socket) {
    super(socket);
    this.ended = new Promise((resolve) => socket.on("close", resolve));
    socket.on("error", () => {});
    socket.on(
      "data",
      frameParser((got) => this.take(got)),
    );
  }
}
