import { unescape as percentDecode } from "node:querystring";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Environment } from "../../settings/environment.ts";
import { textFlag } from "../flags.ts";
import { parseBrokerUrl } from "../urls.ts";

const DEFAULT_URL = "http://127.0.0.1:15672";
const DEFAULT_LOGIN = "guest";

export const ENDPOINT_FLAGS = {
  url: { ...textFlag("A node's HTTP API"), defaultDescription: `WEIR_API_URL, or ${DEFAULT_URL}` },
  user: { ...textFlag("Who logs in"), defaultDescription: "the URL's, WEIR_API_USER, or guest" },
  password: { ...textFlag("That user's password"), defaultDescription: "the URL's, WEIR_API_PASSWORD, or guest" },
} as const;

export type EndpointFlags = Readonly<Record<keyof typeof ENDPOINT_FLAGS, string | undefined>>;

export interface Endpoint {
  /** Without credentials, so it may be shown. */
  readonly url: URL;
  readonly user: string;
  readonly password: string;
}

export function readEndpoint(flags: EndpointFlags, environment: Environment): Endpoint {
  const url = parseBrokerUrl(flags.url ?? (environment.WEIR_API_URL || DEFAULT_URL), /^https?:$/);
  if (!url) {
    throw new OperatorError(
      `${flags.url === undefined ? "WEIR_API_URL" : "--url"} must look like http://user:password@host:15672, ` +
        "with any / ? # or @ inside a name or password percent-encoded",
    );
  }
  return {
    url: new URL(url.origin + url.pathname),
    user: flags.user ?? (percentDecode(url.username) || environment.WEIR_API_USER || DEFAULT_LOGIN),
    password: flags.password ?? (percentDecode(url.password) || environment.WEIR_API_PASSWORD || DEFAULT_LOGIN),
  };
}
