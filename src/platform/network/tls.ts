import { createPrivateKey, type X509Certificate } from "node:crypto";
import tls from "node:tls";
import { OperatorError } from "../operator-error.ts";
import { type Certificate, readCertificate } from "./certificate.ts";
import { certificatesIn, parserOf, readPem } from "./pem.ts";

/** Named after the settings that they come from. */
export interface TlsFiles {
  /** What the keys of those settings begin with, such as `ssl_options`. */
  readonly prefix: string;
  readonly certfile: string;
  readonly keyfile: string;
  readonly cacertfile: string | undefined;
  readonly password: string | undefined;
}

export interface LoadedCertificate {
  readonly option: "certfile" | "cacertfile";
  readonly path: string;
  readonly subject: string;
  readonly serial: string;
  readonly validFromMs: number;
  readonly validToMs: number;
}

export interface TlsContext {
  readonly context: tls.SecureContextOptions;
  /** All that the files hold, the node's own first. */
  readonly certificates: readonly LoadedCertificate[];
}

export interface TlsListenerOptions extends TlsContext {
  readonly clientCertificate: "ignored" | "optional" | "required";
  /** How many authorities may stand between a client's certificate and the root. */
  readonly maxIntermediates: number;
  /** The setting that says so. */
  readonly depthSetting: string;
  readonly handshakeTimeoutMs: number;
  readonly refused: (client: string, reason: string) => void;
}

/** Reads and checks the files now, so that a mistake stops the start and not the first client. */
export function loadTlsContext(files: TlsFiles, options: tls.SecureContextOptions): TlsContext {
  const { prefix, certfile, keyfile, cacertfile, password: passphrase } = files;
  const cert = loadCertificates(prefix, "certfile", certfile);
  const privateKeyIn = parserOf(
    (pem) => createPrivateKey({ key: pem, passphrase: passphrase ?? "" }),
    `it holds no private key in PEM format, or ${prefix}.password does not open it`,
  );
  const key = readPem(`${prefix}.keyfile`, keyfile, privateKeyIn);
  if (!cert.first.checkPrivateKey(key.parsed)) {
    throw new OperatorError(`${prefix}.keyfile ${keyfile} is not the key of the first certificate in ${certfile}`);
  }
  const ca = cacertfile ? loadCertificates(prefix, "cacertfile", cacertfile) : undefined;
  const context = { ...options, cert: cert.pem, key: key.pem, passphrase, ca: ca?.pem ?? [] };
  try {
    tls.createSecureContext(context);
  } catch (cause) {
    throw new OperatorError(`OpenSSL refuses the ${prefix}: ${(cause as Error).message}`, { cause });
  }
  return { context, certificates: [...cert.all, ...(ca?.all ?? [])] };
}

function loadCertificates(
  prefix: string,
  option: LoadedCertificate["option"],
  path: string,
): { pem: string; first: X509Certificate; all: LoadedCertificate[] } {
  const { pem, parsed } = readPem(`${prefix}.${option}`, path, certificatesIn);
  const all = parsed.map(({ subject = "", serialNumber, validFrom, validTo }) => ({
    option,
    path,
    subject: subject.replaceAll("\n", ", "),
    serial: serialNumber,
    validFromMs: Date.parse(validFrom),
    validToMs: Date.parse(validTo),
  }));
  return { pem, first: parsed[0], all };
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
  if (chain.size - 2 > options.maxIntermediates)
    throw new Error(`the client's chain is longer than ${options.depthSetting}`);
  return readCertificate(shown.raw);
}
