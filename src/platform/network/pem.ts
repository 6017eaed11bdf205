// Files of certificates and keys, for every part of Weir that reads one.
import { X509Certificate } from "node:crypto";
import { OperatorError } from "../operator-error.ts";
import { readBounded } from "../read-bounded.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const BEGIN = "-----BEGIN";
const END = /-----END [\w ]+-----/;
/** Also matches one that lacks its end, which OpenSSL would pass over in a list of authorities. */
const CERTIFICATE = /-----BEGIN (?:\w+ )?CERTIFICATE-----[^-]*(?:-----END [\w ]+-----)?/g;

export interface PemFile<T> {
  readonly pem: string;
  readonly parsed: T;
}

/** Throws an OperatorError that names the setting, the file and its fault, which may be one that `parse` throws. */
export function readPem<T>(setting: string, path: string, parse: (pem: string) => T): PemFile<T> {
  try {
    const pem = tidyPem(readBounded(path, MAX_FILE_BYTES).toString());
    if (isCutShort(pem)) throw new Error("it is cut short");
    return { pem, parsed: parse(pem) };
  } catch (cause) {
    throw new OperatorError(`cannot use ${setting} ${path}: ${(cause as Error).message}`, { cause });
  }
}

/** Whether its last block lacks its end, or even a part of its first line. */
function isCutShort(pem: string): boolean {
  const rest = pem.split(END).at(-1) as string;
  const lastLine = rest.slice(rest.lastIndexOf("\n") + 1);
  return rest.includes(BEGIN) || (lastLine !== "" && BEGIN.startsWith(lastLine));
}

/** OpenSSL misses a block that follows a byte order mark or an indent, or that `cat` has joined to the one before. */
export function tidyPem(text: string): string {
  const lines = text.replace(/(?<=-----)[\t \uFEFF]*(?=-----BEGIN )/g, "\n").split("\n");
  return lines.map((line) => line.trim()).join("\n");
}

/** Throws if there is none, or if any is damaged. */
export function certificatesIn(pem: string): [X509Certificate, ...X509Certificate[]] {
  const [first, ...rest] = (pem.match(CERTIFICATE) ?? []).map(
    parserOf((text) => new X509Certificate(text), "it holds a certificate that is damaged"),
  );
  if (!first) throw new Error("it holds no certificate in PEM format");
  return [first, ...rest];
}

/** Returns a parser that throws `fault` in place of OpenSSL's own error, which tells an operator nothing. */
export function parserOf<T>(parse: (pem: string) => T, fault: string): (pem: string) => T {
  return (pem) => {
    try {
      return parse(pem);
    } catch (cause) {
      throw new Error(fault, { cause });
    }
  };
}
