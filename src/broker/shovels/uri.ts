// The URIs of a shovel's two ends. No error here repeats a URI, since a misplaced character can make any part of it a
// part of the password.
import { unescape as percentDecode } from "node:querystring";
import { refusal } from "../../amqp/errors.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import type { Address } from "../../platform/network/network.ts";

/** What is shown in place of a password. */
const HIDDEN_PASSWORD = "****";
const DEFAULT_HEARTBEAT_SECONDS = 10;
const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_OPTION = 65_535;

/** `URL` cannot read a login without a host. An `@` after the host is refused: it means a password with a bare `/`. */
const URI =
  /^(?<scheme>amqps?):\/\/(?:(?<user>[^:/?#]*)(?::(?<password>[^/?#]*))?@)?(?<rest>(?<host>\[[\da-f:.]+\]|[\w.-]*)(?::(?<port>\d{1,5}))?(?:\/(?<vhost>[^/?#@]*))?)(?:\?(?<query>[^#@]*))?$/i;
const PASSWORD = /^(amqps?:\/\/[^:/?#]*:)[^/?#]*@/i;

const OPTIONS = [
  ...["heartbeat", "connection_timeout", "auth_mechanism"],
  ...["cacertfile", "certfile", "keyfile", "verify", "server_name_indication"],
  // These are accepted, so that RabbitMQ's URIs work unchanged, and have no effect.
  ...["channel_max", "frame_max", "fail_if_no_peer_cert", "depth", "customize_hostname_check"],
];

export interface ShovelTls {
  readonly caFile: string | undefined;
  readonly certFile: string | undefined;
  readonly keyFile: string | undefined;
  /** Undefined for the host's name, and empty for none. */
  readonly serverName: string | undefined;
  readonly verifies: boolean;
}

export interface ShovelUri {
  /** The URI without its login and its options, which is safe to show. */
  readonly shown: string;
  /** Undefined for this broker, which is reached without a network. */
  readonly address: Address | undefined;
  readonly tls: ShovelTls | undefined;
  readonly vhost: string;
  /** Undefined if the connection itself proves who the client is: by a certificate, or by being in this process. */
  readonly login: { readonly user: string; readonly password: string } | undefined;
  readonly heartbeatSeconds: number;
  readonly timeoutMs: number;
}

/** Throws a refusal that begins with `subject`. */
export function parseUri(text: string, subject: string): ShovelUri {
  const parts = URI.exec(text.trim())?.groups;
  if (!parts) {
    throw refusal(
      `${subject} must be like amqp://USER:PASSWORD@HOST:PORT/VHOST, with any / ? # @ in them percent-encoded`,
    );
  }
  const { scheme = "", user, password, rest, host = "", port, query } = parts;
  const options = new URLSearchParams(query);
  if ([...options.keys()].some((name) => !OPTIONS.includes(name))) {
    throw refusal(`${subject} has an unknown option after its '?': there are ${OPTIONS.join(", ")}`);
  }
  const count = (
    name: string,
    given: string | null | undefined,
    fallback: number,
    min: number,
    max: number,
  ): number => {
    const value = Number(given ?? fallback);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw refusal(`the ${name} of ${subject} must be a whole number from ${min} to ${max}`);
  };
  const isSecure = scheme.toLowerCase() === "amqps";
  const isLocal = host === "" && port === undefined;
  const vhost = percentDecode(parts.vhost ?? "") || "/";
  if (Buffer.byteLength(vhost) > SHORT_STRING_MAX_BYTES) throw refusal(`the vhost of ${subject} is too long`);
  const isExternal = isLocal ? user === undefined : options.get("auth_mechanism")?.toLowerCase() === "external";
  return {
    shown: `${scheme}://${rest}`,
    address: isLocal
      ? undefined
      : {
          host: host.replace(/^\[|\]$/g, "") || "localhost",
          port: count("port", port, isSecure ? 5671 : 5672, 1, MAX_OPTION),
        },
    tls: isSecure ? tlsOptionsOf(options) : undefined,
    vhost,
    login: isExternal
      ? undefined
      : { user: percentDecode(user ?? "guest"), password: percentDecode(password ?? "guest") },
    heartbeatSeconds: isLocal
      ? 0
      : count("heartbeat", options.get("heartbeat"), DEFAULT_HEARTBEAT_SECONDS, 0, MAX_OPTION),
    timeoutMs: count("connection_timeout", options.get("connection_timeout"), DEFAULT_TIMEOUT_MS, 1, 600_000),
  };
}

export function hidePassword(uri: string): string {
  return uri.trim().replace(PASSWORD, `$1${HIDDEN_PASSWORD}@`);
}

export function hasHiddenPassword(uri: string): boolean {
  return URI.exec(uri.trim())?.groups?.password === HIDDEN_PASSWORD;
}

function tlsOptionsOf(options: URLSearchParams): ShovelTls {
  return {
    caFile: options.get("cacertfile") ?? undefined,
    certFile: options.get("certfile") ?? undefined,
    keyFile: options.get("keyfile") ?? undefined,
    serverName: options.get("server_name_indication")?.replace(/^disable$/, ""),
    verifies: options.get("verify") !== "verify_none",
  };
}

/** Whether a URI names this node and has no login, so that the node knows its client to be a shovel. */
export function isOwnNode({ address, login }: ShovelUri): boolean {
  return address === undefined && login === undefined;
}
