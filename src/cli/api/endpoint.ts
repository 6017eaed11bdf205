import { createPrivateKey } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { createSecureContext, type SecureContext } from "node:tls";
import { certificatesIn, parserOf, readPem } from "../../platform/network/pem.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { Environment } from "../../settings/environment.ts";
import { type FlagValues, textFlag } from "../command-line/flags.ts";
import { parseBrokerUrl } from "../urls.ts";

const DEFAULT_URL = "http://127.0.0.1:15672";
const DEFAULT_LOGIN = "guest";

const privateKeyIn = parserOf(createPrivateKey, "it holds no private key in PEM format, or one with a password");

const heading = "The node and the login";

export const ENDPOINT_FLAGS = {
  url: { ...textFlag("URL", "The HTTP API of any node"), heading, defaultText: `WEIR_API_URL, or ${DEFAULT_URL}` },
  user: { ...textFlag("NAME", "The user who logs in"), heading, defaultText: "the URL's, WEIR_API_USER, or guest" },
  password: {
    ...textFlag("TEXT", "That user's password, which other users of this machine can see in the process list"),
    heading,
    defaultText: "the URL's, WEIR_API_PASSWORD, or guest",
  },
  "ca-file": {
    ...textFlag("FILE", "For https, the authority that signed the node's certificate"),
    heading,
    defaultText: "WEIR_API_CA_FILE, or the public ones",
  },
  "cert-file": {
    ...textFlag("FILE", "For https, a certificate to show to a node that asks for one"),
    heading,
    defaultText: "WEIR_API_CERT_FILE",
  },
  "key-file": {
    ...textFlag("FILE", "The key of that certificate, unless it is in the same file"),
    heading,
    defaultText: "WEIR_API_KEY_FILE",
  },
  token: {
    ...textFlag("JWT", "An OAuth 2 token, in place of the user and the password. It shows in the process list too"),
    heading,
    defaultText: "WEIR_API_TOKEN, unless a flag or the URL gives a login",
  },
};

export interface ApiEndpoint {
  /** Without credentials, so it may be shown. */
  readonly url: URL;
  readonly user: string;
  readonly password: string;
  /** For https. */
  readonly secureContext?: SecureContext;
  /** If there is one, the user and the password do not count. */
  readonly token: string | undefined;
}

export function readEndpoint(flags: FlagValues<typeof ENDPOINT_FLAGS>, environment: Environment): ApiEndpoint {
  const url = parseBrokerUrl(flags.url ?? (environment.WEIR_API_URL || DEFAULT_URL), /^https?:$/);
  if (!url) {
    throw new OperatorError(
      `${flags.url === undefined ? "WEIR_API_URL" : "--url"} must look like http://user:password@host:15672, ` +
        "with any / ? # or @ inside a name or password percent-encoded",
    );
  }
  const namesLogin = flags.user ?? flags.password ?? (url.username || url.password);
  const token = flags.token ?? (namesLogin ? undefined : environment.WEIR_API_TOKEN || undefined);
  return {
    token: token === undefined ? undefined : bareToken(token),
    url: new URL(url.origin + url.pathname),
    user: flags.user ?? (percentDecode(url.username) || environment.WEIR_API_USER || DEFAULT_LOGIN),
    password: flags.password ?? (percentDecode(url.password) || environment.WEIR_API_PASSWORD || DEFAULT_LOGIN),
    secureContext: url.protocol === "https:" ? secureContextOf(flags, environment) : undefined,
  };
}

function secureContextOf(flags: FlagValues<typeof ENDPOINT_FLAGS>, environment: Environment): SecureContext {
  const [ca, cert, key] = (["ca", "cert", "key"] as const).map((name) => {
    const variable = `WEIR_API_${name.toUpperCase()}_FILE`;
    const flag = flags[`${name}-file`];
    const path = flag ?? environment[variable];
    const check: (pem: string) => unknown = name === "key" ? privateKeyIn : certificatesIn;
    return path ? readPem(flag === undefined ? variable : `--${name}-file`, path, check).pem : undefined;
  });
  try {
    return createSecureContext({ ca, cert, key: key ?? cert });
  } catch (cause) {
    throw new OperatorError(`cannot use the client's certificate and key: ${(cause as Error).message}`, { cause });
  }
}

/** A token is often copied from a header, with the word before it. */
function bareToken(given: string): string {
  const token = /^(?:bearer +)?([!-~]+)$/i.exec(given.trim())?.[1];
  if (!token) throw new OperatorError("the token in --token or WEIR_API_TOKEN must be one word, on one line");
  return token;
}
