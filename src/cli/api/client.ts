import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import type { ErrorBody } from "../../admin/api/errors.ts";
import { explain } from "../../amqp/client/errors.ts";
import { parseExactly, stringifyExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import type { ApiEndpoint } from "./endpoint.ts";

/** Longer than a node waits for any operation. */
const TIMEOUT_SECONDS = 60;

export type HttpMethod = "GET" | "PUT" | "POST" | "DELETE";

/** A path under `/api`, with each value percent-encoded. */
export function path(parts: TemplateStringsArray, ...values: (string | boolean)[]): string {
  // An empty name would leave a shorter path, which is another route.
  if (values.includes("")) throw new OperatorError("a name cannot be empty");
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** A query string with its `?`. A list repeats its name, and what is undefined is left out. */
export function query(fields: Readonly<Record<string, string | number | readonly string[] | undefined>>): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => `${name}=${encodeURIComponent(each)}`),
  );
  return `?${pairs.join("&")}`;
}

/** The node refused, and said why. */
export class ApiRefusal extends OperatorError {
  readonly body: ErrorBody;

  constructor(body: ErrorBody) {
    super(body.reason);
    this.body = body;
  }
}

/** A node's management API. Whatever goes wrong becomes one line for the operator. */
export class ApiClient {
  readonly #endpoint: ApiEndpoint;

  constructor(endpoint: ApiEndpoint) {
    this.#endpoint = endpoint;
  }

  /** A `body` is sent as JSON, unless it is a Buffer. */
  async call<Answer = void>(
    method: HttpMethod,
    route: string,
    body?: object,
    timeoutSeconds: number = TIMEOUT_SECONDS,
  ): Promise<Answer> {
    const { status, answer } = await this.#request(method, route, body, timeoutSeconds);
    if (status === 202) {
      throw new OperatorError("the change is decided but not yet complete; the cluster goes on with it");
    }
    return answer as Answer;
  }

  /** For a route that starts a job, and returns it with the status 202. */
  async start<Job>(route: string, body: object): Promise<Job> {
    return (await this.#request("POST", route, body, TIMEOUT_SECONDS)).answer as Job;
  }

  /** For a reply of the media type `type` that may take any time, as long as the node keeps sending. */
  async download(route: string, type: string): Promise<AsyncIterable<Buffer>> {
    const { host } = this.#endpoint.url;
    const watchdog = new AbortController();
    const whileHeard = <T>(work: Promise<T>): Promise<T> => {
      const timer = setTimeout(() => watchdog.abort(), TIMEOUT_SECONDS * 1000);
      return work.finally(() => clearTimeout(timer));
    };
    const unreachable = (cause: unknown): never => {
      throw this.#unreachable(cause, watchdog.signal, TIMEOUT_SECONDS);
    };
    const response = await whileHeard(this.#send("GET", route, Buffer.alloc(0), watchdog.signal)).catch(unreachable);
    if (response.statusCode !== 200 || response.headers["content-type"] !== type) {
      throw this.#refusal(response.statusCode ?? 0, parseJson(await whileHeard(text(response)).catch(unreachable)));
    }
    const chunks: AsyncIterator<Buffer> = response[Symbol.asyncIterator]();
    const next = (): Promise<IteratorResult<Buffer>> =>
      whileHeard(chunks.next()).catch((cause: unknown) => {
        const why = watchdog.signal.aborted
          ? `sent nothing for ${TIMEOUT_SECONDS} s`
          : "ended the download early: if the node runs, weir events says why";
        throw new OperatorError(`${host} ${why}`, { cause });
      });
    return { [Symbol.asyncIterator]: () => ({ next }) };
  }

  /** Throws unless the status means success. */
  async #request(
    method: HttpMethod,
    route: string,
    body: object | undefined,
    timeoutSeconds: number,
  ): Promise<{ status: number; answer: unknown }> {
    const bytes = Buffer.isBuffer(body) ? body : Buffer.from(body === undefined ? "" : stringifyExactly(body));
    const { status, content } = await this.#exchange(method, route, bytes, timeoutSeconds);
    const answer = parseJson(content);
    if (status === 200 ? answer : [201, 202, 204].includes(status)) return { status, answer };
    throw this.#refusal(status, answer);
  }

  #refusal(status: number, answer: unknown): OperatorError {
    const { url, user, token } = this.#endpoint;
    const reason = (answer as Partial<ErrorBody> | undefined)?.reason;
    if (status === 401) {
      const isKnown = reason !== undefined && reason !== "Login failed";
      const who = token === undefined ? `'${user}'` : "the token";
      return new OperatorError(`${url.host} refused ${isKnown ? `${who}: ${reason}` : `the login of ${who}`}`);
    }
    if (reason !== undefined) return new ApiRefusal(answer as ErrorBody);
    return new OperatorError(`${url.host} answered with status ${status}, and not as a management API does`);
  }

  async #exchange(method: HttpMethod, route: string, body: Buffer, timeoutSeconds: number): Promise<HttpReply> {
    const signal = AbortSignal.timeout(timeoutSeconds * 1000);
    try {
      const response = await this.#send(method, route, body, signal);
      return { status: response.statusCode ?? 0, content: await text(response) };
    } catch (cause) {
      throw this.#unreachable(cause, signal, timeoutSeconds);
    }
  }

  /** It does not use `fetch`, which would take a queue named ".." for a step up the path. */
  async #send(method: HttpMethod, route: string, body: Buffer, signal: AbortSignal): Promise<IncomingMessage> {
    const { url, user, password, token, secureContext } = this.#endpoint;
    const authorization =
      token === undefined ? `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` : `Bearer ${token}`;
    const request = (url.protocol === "https:" ? https : http).request(url, {
      method,
      path: `${url.pathname.replace(/(\/api)?\/*$/, "")}/api${route}`,
      headers: { authorization, "content-type": "application/json", "content-length": body.length },
      signal,
      ...(secureContext && { secureContext }),
    });
    const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
    // From here on, the response reports a failure.
    request.on("error", () => {});
    return response;
  }

  #unreachable(cause: unknown, signal: AbortSignal, timeoutSeconds: number): OperatorError {
    const { url } = this.#endpoint;
    const problem = signal.aborted ? `no answer in ${timeoutSeconds} s` : problemOf(cause, url);
    return new OperatorError(
      `cannot reach the management API at ${url.host}: ${problem} (--url or WEIR_API_URL names the node)`,
      { cause },
    );
  }
}

function problemOf(cause: unknown, { protocol }: URL): string {
  const [why, { code = "" }] = [explain(cause), cause as NodeJS.ErrnoException];
  if (why.startsWith("Parse Error")) return "that port does not speak HTTP, and may be the one for AMQP";
  if (/wrong version number|packet length too long/.test(why))
    return "that port has no TLS, so begin the URL with http://";
  if (/SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(code)) {
    return `${why}; name the node's authority in --ca-file or WEIR_API_CA_FILE`;
  }
  if (code !== "ECONNRESET" && code !== "EPIPE") return why;
  return protocol === "https:"
    ? `${why}; the node may want a certificate that it trusts, in --cert-file`
    : `${why}; if that port has TLS, begin the URL with https://`;
}

interface HttpReply {
  readonly status: number;
  readonly content: string;
}

function parseJson(content: string): unknown {
  try {
    return parseExactly(content);
  } catch {
    return undefined;
  }
}
