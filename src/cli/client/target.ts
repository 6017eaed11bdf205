import { AmqpEndpoint } from "../../amqp/client/endpoint.ts";
import { isLoopback } from "../../platform/network/network.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { QueueType } from "../../queue/types.ts";
import type { Environment } from "../../settings/environment.ts";
import { type FlagValues, integerFlag, repeatableFlag, withDefault } from "../command-line/flags.ts";
import { queueTypeFlag } from "../queue-type.ts";
import { parseBrokerUrl } from "../urls.ts";

const DEFAULT_URL = "amqp://guest:guest@127.0.0.1:5672";
const QUEUE_NAME_MAX_BYTES = 255;
const THIS_HOST = /^(|(.*\.)?localhost\.?|0\.0\.0\.0|::)$/;

/** The brokers that a command tries in turn, such as the nodes of one cluster. */
export interface BrokerTarget {
  readonly endpoints: readonly AmqpEndpoint[];
  readonly reconnectTimeoutSeconds: number;
}

/** The queue that a command works on, and how to reach it. */
export interface QueueTarget extends BrokerTarget {
  readonly queue: string;
  /** The type of a queue that has to be declared. Without it, the broker chooses. */
  readonly queueType: QueueType | undefined;
  /** When a missing queue is declared. `with-type` does so only if a type is given, so that a typo is an error. */
  readonly declares: "always" | "with-type" | "never";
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

/** The brokers whose URLs were given with `flag`, or else those of the environment. */
export function readEndpoints(flag: string, given: readonly string[], environment: Environment): AmqpEndpoint[] {
  const urls = given.length > 0 ? given : (environment.WEIR_URL?.trim().split(/\s+/) ?? [DEFAULT_URL]);
  if (urls.every((url) => parseBrokerUrl(url, /^amqps?:$/))) return urls.map((url) => new AmqpEndpoint(url));
  throw new OperatorError(
    `${given.length > 0 ? flag : "WEIR_URL"} must look like amqp://user:password@host:5672/vhost, ` +
      "with any / ? # or @ inside a name or password percent-encoded",
  );
}

export function readBrokers(flags: FlagValues<typeof TARGET_FLAGS>, environment: Environment): BrokerTarget {
  return {
    endpoints: readEndpoints("--url", flags.url, environment),
    reconnectTimeoutSeconds: flags["reconnect-timeout"],
  };
}

export function readTarget(
  flags: TargetFlags,
  environment: Environment,
  declares: QueueTarget["declares"],
): QueueTarget {
  return {
    ...readBrokers(flags, environment),
    queue: checkQueueName(flags.queue),
    queueType: flags["queue-type"],
    declares,
  };
}

export function checkQueueName(name: string): string {
  if (name !== "" && Buffer.byteLength(name) <= QUEUE_NAME_MAX_BYTES) return name;
  throw new OperatorError(`a queue's name must be 1 to ${QUEUE_NAME_MAX_BYTES} bytes long`);
}

/** Whether both name one queue of one broker, as far as their URLs tell. */
export function isSameQueue(a: QueueTarget, b: QueueTarget): boolean {
  return a.queue === b.queue && a.endpoints.some((endpoint) => b.endpoints.map(placeOf).includes(placeOf(endpoint)));
}

function placeOf({ host, port, vhost }: AmqpEndpoint): string {
  const name = host.toLowerCase();
  return JSON.stringify([THIS_HOST.test(name) || isLoopback({ host, port }) ? "localhost" : name, port, vhost]);
}
