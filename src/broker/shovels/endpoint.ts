import { readFile } from "node:fs/promises";
import type { Duplex } from "node:stream";
import type { ConnectionOptions } from "node:tls";
import { type ClientEndpoint, dialBroker, plainResponse } from "../../amqp/client/endpoint.ts";
import { InProcessSocket } from "../../platform/network/in-process-socket.ts";
import type { Socket } from "../../platform/network/network.ts";
import { tidyPem } from "../../platform/network/pem.ts";
import type { ShovelTls, ShovelUri } from "./uri.ts";

/** Makes the endpoints for the URIs of one node's shovels. */
export class ShovelEndpoints {
  readonly #nodeName: string;
  readonly #accept: (socket: Socket) => void;
  #localCount = 0;

  /** `accept` hands a client's socket to this node's listener. */
  constructor(nodeName: string, accept: (socket: Socket) => void) {
    this.#nodeName = nodeName;
    this.#accept = accept;
  }

  /** Rejects if a file for TLS cannot be read. They are read for each connection, so a renewed certificate is used. */
  async of({ shown, address, tls, vhost, login, heartbeatSeconds }: ShovelUri): Promise<ClientEndpoint> {
    const tlsOptions = address && tls && (await readTlsOptions(tls));
    return {
      address: shown,
      vhost,
      heartbeatSeconds,
      mechanism: login ? "PLAIN" : "EXTERNAL",
      login: () => (login ? plainResponse(login.user, login.password) : Buffer.alloc(0)),
      dial: (received) =>
        address
          ? dialBroker(address, tlsOptions, received)
          : this.#dialThisNode(login === undefined).on("data", received),
    };
  }

  /** A shovel is a client of this node like any other, so all of its flow control and its limits apply. */
  #dialThisNode(isTrusted: boolean): Duplex {
    // The addresses only name the connection, which must be unique in the cluster.
    const remote = { host: "127.0.0.1", port: ++this.#localCount };
    const socket = new InProcessSocket({ host: this.#nodeName, port: 0 }, remote, isTrusted);
    this.#accept(socket);
    return socket.client;
  }
}

async function readTlsOptions({
  caFile,
  certFile,
  keyFile,
  serverName,
  verifies,
}: ShovelTls): Promise<ConnectionOptions> {
  const [ca, cert, key] = await Promise.all(
    [caFile, certFile, keyFile].map((path) => (path ? readFile(path, "utf8").then(tidyPem) : undefined)),
  );
  return { ca, cert, key, rejectUnauthorized: verifies, ...(serverName !== undefined && { servername: serverName }) };
}
