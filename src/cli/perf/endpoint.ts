import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { connect as connectTls } from "node:tls";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { loginOf } from "../client/target.ts";

/** A broker and the login to it. The password is private, so that printing an endpoint cannot show it. */
export class AmqpEndpoint {
  readonly address: string;
  readonly vhost: string;
  readonly #url: URL;
  readonly #port: number;

  constructor(url: string) {
    this.#url = new URL(url);
    this.#port = Number(this.#url.port || (this.#url.protocol === "amqps:" ? 5671 : 5672));
    this.address = `${this.#url.hostname}:${this.#port}`;
    this.vhost = percentDecode(this.#url.pathname.slice(1)) || "/";
    if (Buffer.byteLength(this.vhost) > SHORT_STRING_MAX_BYTES) {
      throw new OperatorError(`a virtual host's name has at most ${SHORT_STRING_MAX_BYTES} bytes`);
    }
  }

  /** The response of SASL's PLAIN mechanism. */
  login(): Buffer {
    const { user, password } = loginOf(this.#url.href);
    return Buffer.from(`\0${user}\0${password}`);
  }

  dial(onread: OnReadOpts): Socket {
    const host = this.#url.hostname.replace(/^\[|\]$/g, "");
    const options = { host, port: this.#port, onread };
    const isSecure = this.#url.protocol === "amqps:";
    const socket = isSecure ? connectTls({ ...options, servername: isIP(host) ? "" : host }) : connect(options);
    return socket.setNoDelay(true);
  }
}

/** Deals the items out in turn. */
export function inTurn<Item>(items: readonly Item[], index: number): Item {
  return items[index % items.length] as Item;
}
