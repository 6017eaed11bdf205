import { unescape as percentDecode } from "node:querystring";
import { isLoopback } from "../../platform/network/network.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Environment } from "../../settings/environment.ts";
import { type FlagValues, integerFlag, repeatableFlag, withDefault } from "../command-line/flags.ts";
import { queueTypeFlag } from "../queue-type.ts";
import { parseBrokerUrl } from "../urls.ts";

const DEFAULT_URL = "amqp://guest:guest@127.0.0.1:5672";
const QUEUE_NAME_MAX_BYTES = 255;
const THIS_HOST = /^(|(.*\.)?localhost\.?|0\.0\.0\.0|::)$/;

/** The queue that a command works on, and how to reach it. */
export interface Target {
  /** They hold passwords: show `brokerAddress` instead. */
  readonly urls: readonly string[];
  readonly queue: string;
  /** Of a queue that has to be declared. Without it, the broker chooses. */
  readonly queueType: string | undefined;
  /** What comes of a queue that is missing. Where a typo would mislead, only a `queueType` asks for a new one. */
  readonly declares: "always" | "with-type" | "never";
  readonly reconnectTimeoutSeconds: number;
}

export const RECONNECT_FLAG = {
  "reconnect-timeout": withDefault(60, integerFlag(1, 86_400, "Seconds to keep trying after a connection is lost")),
};

export const TARGET_FLAGS = {
  url: {
    ...repeatableFlag("URL", "A broker, as amqp://user:password@host:5672/vhost"),
    defaultText: `WEIR_URL, or ${DEFAULT_URL}`,
  },
  "queue-type": queueTypeFlag("If the queue is missing, declare it with this type"),
  ...RECONNECT_FLAG,
};

type TargetFlags = FlagValues<typeof TARGET_FLAGS> & { readonly queue: string };

/** The URLs that were given with `flag`, or else those of the environment. */
export function readUrls(flag: string, given: readonly string[], environment: Environment): readonly string[] {
  const urls = given.length > 0 ? given : (environment.WEIR_URL?.trim().split(/\s+/) ?? [DEFAULT_URL]);
  if (urls.every((url) => parseBrokerUrl(url, /^amqps?:$/))) return urls;
  throw new OperatorError(
    `${given.length > 0 ? flag : "WEIR_URL"} must look like amqp://user:password@host:5672/vhost, ` +
      "with any / ? # or @ inside a name or password percent-encoded",
  );
}

export function readTarget(flags: TargetFlags, environment: Environment, declares: Target["declares"]): Target {
  return {
    urls: readUrls("--url", flags.url, environment),
    queue: checkQueueName(flags.queue),
    queueType: flags["queue-type"],
    declares,
    reconnectTimeoutSeconds: flags["reconnect-timeout"],
  };
}

export function checkQueueName(name: string): string {
  if (name !== "" && Buffer.byteLength(name) <= QUEUE_NAME_MAX_BYTES) return name;
  throw new OperatorError(`a queue's name must be 1 to ${QUEUE_NAME_MAX_BYTES} bytes long`);
}

/** A URL without a login stands for guest. */
export function loginOf(url: string): { readonly user: string; readonly password: string } {
  const { username, password } = new URL(url);
  if (username === "" && password === "") return { user: "guest", password: "guest" };
  return { user: percentDecode(username), password: percentDecode(password) };
}

export function brokerAddress(url: string): string {
  return new URL(url).host;
}

/** As far as the URLs tell. */
export function isSameQueue(a: Target, b: Target): boolean {
  return a.queue === b.queue && a.urls.some((url) => b.urls.map(placeOf).includes(placeOf(url)));
}

function placeOf(url: string): string {
  const { protocol, hostname, port, pathname } = new URL(url);
  const host = hostname.toLowerCase().replace(/^\[(.*)\]$/, "$1");
  return JSON.stringify([
    THIS_HOST.test(host) || isLoopback({ host, port: 0 }) ? "localhost" : host,
    Number(port || (protocol === "amqps:" ? 5671 : 5672)),
    percentDecode(pathname.slice(1)) || "/",
  ]);
}
