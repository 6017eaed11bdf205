import { AmqpError } from "../amqp/errors.ts";
import { asText } from "../amqp/field-table.ts";
import { decodeBareTable } from "../amqp/field-table-codec.ts";
import type { Credentials } from "../broker/access/authenticator.ts";
import { MAX_TOKEN_BYTES } from "../broker/access/oauth/token-text.ts";
import type { Certificate } from "../platform/network/certificate.ts";
import type { Settings } from "../settings/schema.ts";

export type Mechanism = Settings["auth_mechanisms"][number];

/** As in RabbitMQ. */
const FIRST_FRAME_MAX_BYTES = 8192;

/** The limit on a frame until one has been agreed on. A login's frame must have room for a token. */
export function firstFrameMaxBytes({ auth_backends: backends }: Settings): number {
  return FIRST_FRAME_MAX_BYTES + (backends.includes("oauth2") ? MAX_TOKEN_BYTES : 0);
}

/**
 * Returns the SASL mechanisms to offer. None is offered that cannot work, since some clients take the first that they
 * know.
 */
export function mechanismsFor(settings: Settings, certificate: Certificate | undefined): Mechanism[] {
  return settings.auth_mechanisms.filter(
    (mechanism) =>
      (mechanism !== "EXTERNAL" || certificate !== undefined) &&
      (mechanism !== "ANONYMOUS" || settings.anonymous_login_user !== "none"),
  );
}

export function credentialsOf(
  mechanism: Mechanism,
  response: Buffer,
  settings: Settings,
  certificate: Certificate | undefined,
): Credentials {
  switch (mechanism) {
    case "PLAIN":
      return plain(response);
    case "AMQPLAIN":
      return amqplain(response);
    case "ANONYMOUS":
      return { name: settings.anonymous_login_user, password: settings.anonymous_login_pass };
    case "EXTERNAL": {
      const name = certificate && nameIn(certificate, settings);
      if (!name)
        throw new AmqpError("ACCESS_REFUSED", `the client's certificate has no such ${settings.ssl_cert_login_from}`);
      return { name, isCertified: true };
    }
  }
}

/** A PLAIN response is an identity to act as (which is ignored), the user and the password, separated by zero bytes. */
function plain(response: Buffer): Credentials {
  const nameAt = response.indexOf(0) + 1;
  const passwordAt = response.indexOf(0, nameAt) + 1;
  if (nameAt === 0 || passwordAt === 0) throw new AmqpError("ACCESS_REFUSED", "the PLAIN response is malformed");
  return { name: response.toString("utf8", nameAt, passwordAt - 1), password: response.subarray(passwordAt) };
}

function amqplain(response: Buffer): Credentials {
  const fields = decodeBareTable(response);
  const [name, password] = [asText(fields.get("LOGIN")), fields.get("PASSWORD")];
  if (name === undefined || password?.type !== "longstr") {
    throw new AmqpError("ACCESS_REFUSED", "the AMQPLAIN response lacks LOGIN or PASSWORD");
  }
  return { name, password: password.value };
}

function nameIn(certificate: Certificate, settings: Settings): string | undefined {
  if (settings.ssl_cert_login_from === "distinguished_name") return certificate.distinguishedName;
  if (settings.ssl_cert_login_from === "common_name") return certificate.commonName;
  const names = certificate.alternativeNames.filter(({ type }) => type === settings.ssl_cert_login_san_type);
  return names[settings.ssl_cert_login_san_index]?.name;
}
