import { unescape as percentDecode } from "node:querystring";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Environment } from "../../settings/environment.ts";
import { type FlagValues, textFlag } from "../command-line/flags.ts";
import { parseBrokerUrl } from "../urls.ts";

const DEFAULT_URL = "http://127.0.0.1:15672";
const DEFAULT_LOGIN = "guest";

const heading = "The node and the login";

export const ENDPOINT_FLAGS = {
  url: { ...textFlag("URL", "The HTTP API of any node"), heading, defaultText: `WEIR_API_URL, or ${DEFAULT_URL}` },
  user: { ...textFlag("NAME", "The user who logs in"), heading, defaultText: "the URL's, WEIR_API_USER, or guest" },
  password: {
    ...textFlag("TEXT", "That user's password, which other users of this machine can see in the process list"),
    heading,
    defaultText: "the URL's, WEIR_API_PASSWORD, or guest",
  },
};

export interface ApiEndpoint {
  /** Without credentials, so it may be shown. */
  readonly url: URL;
  readonly user: string;
  readonly password: string;
}

export function readEndpoint(flags: FlagValues<typeof ENDPOINT_FLAGS>, environment: Environment): ApiEndpoint {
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
