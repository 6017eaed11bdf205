import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import type { JWK } from "jose";
import { z } from "zod";
import { explain } from "../../../amqp/client/errors.ts";
import type { KeySource } from "../../../settings/oauth.ts";
import { MiB } from "../../../settings/values.ts";

const MAX_DOCUMENT_BYTES = MiB;
const MAX_KEYS = 256;

const discoveryShape = z.object({ issuer: z.string().optional(), jwks_uri: z.url({ protocol: /^https$/ }) });
const keySetShape = z.object({ keys: z.array(z.looseObject({})).max(MAX_KEYS) });

/** What an issuer publishes. */
export interface IssuerKeys {
  readonly keys: readonly JWK[];
  /** What it calls itself. Behind a proxy, that is not the address at which the node reaches it. */
  readonly name: string | undefined;
}

/** Rejects with a message for the operator. */
export async function fetchIssuerKeys(
  { url, isDiscovery, verifiesPeer }: KeySource,
  ca: string | undefined,
  signal: AbortSignal,
): Promise<IssuerKeys> {
  const options = { ca, rejectUnauthorized: verifiesPeer, signal };
  const discovered = isDiscovery ? await getJson(url, discoveryShape, options) : undefined;
  const { keys } = await getJson(discovered?.jwks_uri ?? url, keySetShape, options);
  return { keys, name: discovered?.issuer };
}

/** It does not use `fetch`, which cannot be given a CA. It follows no redirect. */
async function getJson<T>(url: string, shape: z.ZodType<T>, options: https.RequestOptions): Promise<T> {
  try {
    const request = https.get(url, { ...options, agent: false, headers: { accept: "application/json" } });
    const [response] = (await once(request, "response")) as [IncomingMessage];
    // From here on, the response reports a failure.
    request.on("error", () => {});
    const { data, error } = shape.safeParse(JSON.parse(await readBody(response).finally(() => request.destroy())));
    if (error) throw new Error(error.issues[0] && `${error.issues[0].path.join(".")}: ${error.issues[0].message}`);
    return data;
  } catch (cause) {
    const { origin, pathname } = new URL(url);
    throw new Error(`${origin}${pathname}: ${options.signal?.aborted ? "no reply in time" : explain(cause)}`, {
      cause,
    });
  }
}

async function readBody(response: IncomingMessage): Promise<string> {
  if (response.statusCode !== 200) throw new Error(`status ${response.statusCode}`);
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_DOCUMENT_BYTES) throw new Error(`it is larger than ${MAX_DOCUMENT_BYTES / MiB} MiB`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
