import { once } from "node:events";
import { readFileSync } from "node:fs";
import https from "node:https";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { fileURLToPath } from "node:url";

export const certificatePath = (name) => fileURLToPath(new URL(`../access/certificates/${name}`, import.meta.url));
export const pem = (name) => readFileSync(certificatePath(name));
export const identity = (name) => ({ cert: pem(`${name}.crt`), key: pem(`${name}.key`) });
/** Trusts both `server.crt` and `renewed.crt`. */
export const ca = [pem("ca.crt"), pem("renewed.crt")];

export function tlsSettings(prefix, base = certificatePath("server")) {
  return { [`${prefix}.certfile`]: `${base}.crt`, [`${prefix}.keyfile`]: `${base}.key` };
}

/** The common name in the certificate that a new connection to the URL is shown. */
export async function nameShownAt(url) {
  const socket = tls.connect({ host: "127.0.0.1", port: Number(new URL(url).port), ca });
  await once(socket, "secureConnect");
  const { subject } = socket.getPeerCertificate();
  socket.destroy();
  return subject.CN;
}

/** On a connection of its own, unless an agent is given. */
export async function httpsRequest(url, { body, ...options } = {}) {
  const [response] = await once(https.request(url, { ca, agent: false, ...options }).end(body), "response");
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}
