// The names in a client's certificate, spelt as RabbitMQ spells them, since they are the names of imported users.
// Node gives them only in OpenSSL's spelling, which hides the identifiers of attributes.
import { childrenOf, type DerElement, oidOf, readElements, textOf } from "./der.ts";

export type AlternativeNameType = "dns" | "ip" | "email" | "uri" | "other_name";

/** The names in a client's certificate, which a trusted authority has signed. */
export interface Certificate {
  readonly distinguishedName: string;
  /** With commas between them, if there are several. */
  readonly commonName: string;
  readonly alternativeNames: readonly { readonly type: AlternativeNameType; readonly name: string }[];
}

interface Attribute {
  readonly oid: string;
  readonly value: string;
}

const COMMON_NAME = "2.5.4.3";
const SUBJECT_ALTERNATIVE_NAME = "2.5.29.17";
const VERSION_TAG = 0xa0;
const EXTENSIONS_TAG = 0xa3;

/** Any other attribute is written as its object identifier. That includes the street, as in RabbitMQ. */
const ATTRIBUTE_NAMES: Readonly<Record<string, string>> = {
  [COMMON_NAME]: "CN",
  "2.5.4.4": "SN",
  "2.5.4.5": "SERIALNUMBER",
  "2.5.4.6": "C",
  "2.5.4.7": "L",
  "2.5.4.8": "ST",
  "2.5.4.10": "O",
  "2.5.4.11": "OU",
  "2.5.4.12": "TITLE",
  "2.5.4.42": "GIVENNAME",
  "2.5.4.43": "INITIALS",
  "2.5.4.44": "GENERATIONQUALIFIER",
  "2.5.4.65": "PSEUDONYM",
  "0.9.2342.19200300.100.1.1": "UID",
  "0.9.2342.19200300.100.1.25": "DC",
  "1.2.840.113549.1.9.1": "EMAILADDRESS",
};

const ALTERNATIVE_NAME_TAGS: ReadonlyMap<number, AlternativeNameType> = new Map([
  [0xa0, "other_name"],
  [0x81, "email"],
  [0x82, "dns"],
  [0x86, "uri"],
  [0x87, "ip"],
]);

/** Follows the structure in section 4.1 of RFC 5280. */
export function readCertificate(der: Buffer): Certificate {
  const [signedPart] = childrenOf(readElements(der)[0]);
  const fields = childrenOf(signedPart).filter(({ tag }) => tag !== VERSION_TAG);
  const [_serialNumber, _algorithm, _issuer, _validity, subject] = fields;
  const relativeNames = childrenOf(subject).map((set) => childrenOf(set).map(attributeOf));
  const commonNames = relativeNames.flat().filter(({ oid }) => oid === COMMON_NAME);
  return {
    distinguishedName: relativeNames
      .map((attributes) => attributes.map(formatAttribute).join("+"))
      .reverse()
      .join(","),
    commonName: commonNames.map(({ value }) => value).join(","),
    alternativeNames: alternativeNamesIn(fields.find(({ tag }) => tag === EXTENSIONS_TAG)),
  };
}

function attributeOf(element: DerElement): Attribute {
  const [type, value] = childrenOf(element);
  return { oid: oidOf(type), value: textOf(value) };
}

/** Escapes as RFC 4514 demands, and writes `~` and all that is not printable ASCII as bytes in hexadecimal. */
function formatAttribute({ oid, value }: Attribute): string {
  const escaped = value
    .replace(/^[ #]|["+,;<>\\]| $/g, "\\$&")
    .replace(/[^ -}]+/g, (run) => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "\\$&"));
  return `${ATTRIBUTE_NAMES[oid] ?? oid}=${escaped}`;
}

function alternativeNamesIn(extensions: DerElement | undefined): Certificate["alternativeNames"] {
  const extension = childrenOf(childrenOf(extensions)[0])
    .map(childrenOf)
    .find(([id]) => oidOf(id) === SUBJECT_ALTERNATIVE_NAME);
  const [names] = childrenOf(extension?.at(-1));
  return childrenOf(names).flatMap((element) => {
    const type = ALTERNATIVE_NAME_TAGS.get(element.tag);
    return type ? [{ type, name: alternativeNameOf(type, element) }] : [];
  });
}

function alternativeNameOf(type: AlternativeNameType, element: DerElement): string {
  if (type === "ip") return formatIp(element.content);
  if (type !== "other_name") return textOf(element);
  const [_typeId, wrappedValue] = childrenOf(element);
  return textOf(childrenOf(wrappedValue)[0]);
}

function formatIp(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join(".");
  const groupAt = (_: unknown, i: number): string => bytes.readUint16BE(2 * i).toString(16);
  return Array.from({ length: bytes.length / 2 }, groupAt)
    .join(":")
    .toUpperCase();
}
