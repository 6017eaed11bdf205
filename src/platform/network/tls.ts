import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import tls from "node:tls";
import { OperatorError } from "../operator-error.ts";
import { type Certificate, readCertificate } from "./certificate.ts";

/** Named after the `ssl_options` that they come from. */
export interface TlsFiles {
  readonly certfile: string;
  readonly keyfile: string;
  readonly cacertfile: string | undefined;
  readonly password: string | undefined;
}

export interface TlsListenerOptions {
  readonly context: tls.SecureContextOptions;
  readonly clientCertificate: "ignored" | "optional" | "required";
  /** How many authorities may stand between a client's certificate and the root. */
  readonly maxIntermediates: number;
  readonly handshakeTimeoutMs: number;
  readonly refused: (client: string, reason: string) => void;
}

/** Reads and checks the files now, so that a mistake stops the start and not the first client. */
export function loadTlsContext(files: TlsFiles, options: tls.SecureContextOptions): tls.SecureContextOptions {
  const { certfile, keyfile, cacertfile, password: passphrase } = files;
  const certificates = (pem: Buffer): X509Certificate => new X509Certificate(pem.toString());
  const cert = load("certfile", certfile, "it holds no certificate in PEM format", certificates);
  const key = load(
    "keyfile",
    keyfile,
    "it holds no private key in PEM format, or ssl_options.password does not open it",
    (pem) => createPrivateKey({ key: pem, passphrase: passphrase ?? "" }),
  );
  if (!cert.parsed.checkPrivateKey(key.parsed)) {
    throw new OperatorError(`ssl_options.keyfile ${keyfile} is not the key of the first certificate in ${certfile}`);
  }
  const ca = cacertfile && load("cacertfile", cacertfile, "it holds no certificate in PEM format", certificates).pem;
  const context = { ...options, cert: cert.pem, key: key.pem, passphrase, ca: ca || [] };
  try {
    tls.createSecureContext(context);
  } catch (cause) {
    throw new OperatorError(`OpenSSL refuses the ssl_options: ${(cause as Error).message}`, { cause });
  }
  return context;
}

/**
 * Returns the client's certificate, if it showed one. Throws an error with the reason if the client must be refused.
 */
export function certificateOf(socket: tls.TLSSocket, options: TlsListenerOptions): Certificate | undefined {
  const shown = socket.getPeerCertificate(true);
  if (!shown.raw && options.clientCertificate === "required") throw new Error("the client showed no certificate");
  if (!shown.raw) return undefined;
  if (!socket.authorized) throw new Error(`the client's certificate is not trusted: ${socket.authorizationError}`);
  const chain = new Set([shown]);
  for (const { issuerCertificate } of chain) if (issuerCertificate) chain.add(issuerCertificate);
  if (chain.size - 2 > options.maxIntermediates) throw new Error("the client's chain is longer than ssl_options.depth");
  return readCertificate(shown.raw);
}

function load<T>(option: string, path: string, fault: string, parse: (pem: Buffer) => T): { pem: Buffer; parsed: T } {
  let pem: Buffer | undefined;
  try {
    pem = readFileSync(path);
    return { pem, parsed: parse(pem) };
  } catch (cause) {
    const reason = pem ? fault : (cause as Error).message;
    throw new OperatorError(`cannot use ssl_options.${option} ${path}: ${reason}`, { cause });
  }
}
