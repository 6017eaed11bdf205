// The settings of TLS, which the AMQP, management and metrics ports each have under a prefix of their own.
import { boolean, cipher, integer, listOf, oneOf, text } from "./values.ts";

/** Each prefix, with RabbitMQ's name for the protocol of its ports. */
export const TLS_PROTOCOLS = {
  ssl_options: "amqp/ssl",
  "management.ssl": "https",
  "prometheus.ssl": "https/prometheus",
} as const;

export type TlsPrefix = keyof typeof TLS_PROTOCOLS;

const file = text(4096).optional();

const TLS_SHAPE = {
  certfile: file,
  keyfile: file,
  password: text(1024).optional(),
  cacertfile: file,
  verify: oneOf("verify_none", "verify_peer").default("verify_none"),
  fail_if_no_peer_cert: boolean().optional(),
  depth: integer(0, 255).default(10),
  versions: listOf(oneOf("tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3")).default(["tlsv1.2", "tlsv1.3"]),
  ciphers: listOf(cipher()).optional(),
  honor_cipher_order: boolean().default(true),
};

type TlsShape<Prefix extends TlsPrefix> = {
  [Name in keyof typeof TLS_SHAPE as `${Prefix}.${Name}`]: (typeof TLS_SHAPE)[Name];
};

export function tlsShape<Prefix extends TlsPrefix>(prefix: Prefix): TlsShape<Prefix> {
  const entries = Object.entries(TLS_SHAPE).map(([name, parser]) => [`${prefix}.${name}`, parser]);
  return Object.fromEntries(entries);
}
