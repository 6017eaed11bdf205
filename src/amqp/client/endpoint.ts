import { connect, isIP, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import type { Duplex } from "node:stream";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import type { Address } from "../../platform/network/network.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { SHORT_STRING_MAX_BYTES } from "../frames.ts";

/** Each read is handled to its end before the next, so all sockets share one buffer. */
const READ_BUFFER: Buffer = Buffer.allocUnsafe(256 * 1024);

/** What a client needs to reach a broker and log in. */
export interface ClientEndpoint {
  /** For messages. It has no password. */
  readonly address: string;
  readonly vhost: string;
  /** Overrides what the client would ask for. */
  readonly heartbeatSeconds: number | undefined;
  readonly mechanism: "PLAIN" | "EXTERNAL";
  /** The response of the SASL mechanism. */
  login(): Buffer;
  /** A chunk is valid only until `received` returns. */
  dial(received: (chunk: Buffer) => void): Duplex;
}

/** A broker and the login to it. The password is private, so that printing an endpoint cannot show it. */
export class AmqpEndpoint implements ClientEndpoint {
  readonly mechanism = "PLAIN";
  readonly address: string;
  /** Without the brackets of an IPv6 address. */
  readonly host: string;
  readonly port: number;
  readonly vhost: string;
  /** From `?heartbeat=SECONDS` in the URL, which overrides what the client would ask for. */
  readonly heartbeatSeconds: number | undefined;
  readonly #url: URL;

  constructor(url: string) {
    this.#url = new URL(url);
    this.host = this.#url.hostname.replace(/^\[|\]$/g, "");
    this.port = Number(this.#url.port || (this.#url.protocol === "amqps:" ? 5671 : 5672));
    this.address = `${this.#url.hostname}:${this.port}`;
    const heartbeat = this.#url.searchParams.get("heartbeat") ?? "";
    this.heartbeatSeconds = /^\d{1,4}$/.test(heartbeat) ? Number(heartbeat) : undefined;
    this.vhost = percentDecode(this.#url.pathname.slice(1)) || "/";
    if (Buffer.byteLength(this.vhost) > SHORT_STRING_MAX_BYTES) {
      throw new OperatorError(`a virtual host's name has at most ${SHORT_STRING_MAX_BYTES} bytes`);
    }
  }

  /** The response of SASL's PLAIN mechanism. A URL without a login stands for guest. */
  login(): Buffer {
    const { username, password } = this.#url;
    if (username === "" && password === "") return plainResponse("guest", "guest");
    return plainResponse(percentDecode(username), percentDecode(password));
  }

  dial(received: (chunk: Buffer) => void): Socket {
    return dialBroker(this, this.#url.protocol === "amqps:" ? {} : undefined, received);
  }
}

export function plainResponse(user: string, password: string): Buffer {
  return Buffer.from(`\0${user}\0${password}`);
}

export function dialBroker(
  { host, port }: Address,
  tls: ConnectionOptions | undefined,
  received: (chunk: Buffer) => void,
): Socket {
  const callback = (length: number): boolean => {
    received(READ_BUFFER.subarray(0, length));
    return true;
  };
  const options = { host, port, onread: { buffer: READ_BUFFER, callback } };
  const socket = tls ? connectTls({ ...options, servername: isIP(host) ? "" : host, ...tls }) : connect(options);
  return socket.setNoDelay(true);
}
