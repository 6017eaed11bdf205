import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { connect as connectTls } from "node:tls";
import { OperatorError } from "../../platform/operator-error.ts";
import { SHORT_STRING_MAX_BYTES } from "../frames.ts";

/** A broker and the login to it. The password is private, so that printing an endpoint cannot show it. */
export class AmqpEndpoint {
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
    if (username === "" && password === "") return Buffer.from("\0guest\0guest");
    return Buffer.from(`\0${percentDecode(username)}\0${percentDecode(password)}`);
  }

  dial(onread: OnReadOpts): Socket {
    const { host, port } = this;
    const options = { host, port, onread };
    const isSecure = this.#url.protocol === "amqps:";
    const socket = isSecure ? connectTls({ ...options, servername: isIP(host) ? "" : host }) : connect(options);
    return socket.setNoDelay(true);
  }
}
