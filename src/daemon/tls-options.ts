import type { Clock } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import { loadTlsContext, type TlsContext, type TlsListenerOptions } from "../platform/network/tls.ts";
import { TlsTerminator } from "../platform/network/tls-terminator.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { listenAddresses } from "../settings/listeners.ts";
import type { Settings } from "../settings/schema.ts";
import { TLS_PROTOCOLS, type TlsPrefix } from "../settings/tls.ts";

/** Loads the certificates of the ports that have TLS. */
export function loadTls(settings: Settings, logger: Logger, clock: Clock): Map<TlsPrefix, TlsTerminator> {
  const hasPort = (prefix: TlsPrefix): boolean =>
    prefix === "ssl_options" ? listenAddresses(settings, "ssl").length > 0 : settings[`${prefix}.port`] !== undefined;
  const prefixes = (Object.keys(TLS_PROTOCOLS) as TlsPrefix[]).filter(hasPort);
  const terminators = new Map<TlsPrefix, TlsTerminator>();
  for (const prefix of prefixes) {
    const options = tlsOptionsOf(prefix, settings, logger);
    const reason = validityFaultOf(options, clock);
    // The node starts all the same, for the sake of its other ports and of its cluster.
    if (reason) logger.warn({ part: prefix, reason }, "clients will refuse this certificate");
    terminators.set(prefix, new TlsTerminator(options));
  }
  return terminators;
}

/** Says so if the node's own certificate has expired, or is not valid yet. */
export function validityFaultOf({ certificates: [own] }: TlsContext, clock: Clock): string | undefined {
  if (!own || (clock.wallMs() >= own.validFromMs && clock.wallMs() <= own.validToMs)) return undefined;
  const [from, to] = [own.validFromMs, own.validToMs].map((ms) => new Date(ms).toISOString());
  return `it is valid only from ${from} to ${to}`;
}

/** Checks the settings under `prefix`, and loads their files. */
export function tlsOptionsOf(prefix: TlsPrefix, settings: Settings, logger: Logger): TlsListenerOptions {
  const [certfile, cacertfile] = [settings[`${prefix}.certfile`], settings[`${prefix}.cacertfile`]];
  const verifies = settings[`${prefix}.verify`] === "verify_peer";
  const isRequired = settings[`${prefix}.fail_if_no_peer_cert`] ?? verifies;
  const port = prefix === "ssl_options" ? "listeners.ssl" : prefix;
  if (!certfile) throw new OperatorError(`${port} needs ${prefix}.certfile and ${prefix}.keyfile`);
  if (verifies && !cacertfile) throw new OperatorError(`${prefix}.verify = verify_peer needs ${prefix}.cacertfile`);
  if (isRequired && !verifies) {
    throw new OperatorError(`${prefix}.fail_if_no_peer_cert needs ${prefix}.verify = verify_peer`);
  }
  const keyfile = settings[`${prefix}.keyfile`] ?? certfile;
  const versions = settings[`${prefix}.versions`];
  const obsolete = versions.filter((version) => version === "tlsv1" || version === "tlsv1.1");
  if (obsolete.length === versions.length) throw new OperatorError(`${prefix}.versions needs tlsv1.2 or tlsv1.3`);
  if (obsolete.length > 0) logger.warn({ versions: obsolete }, "these versions of TLS are obsolete, and not spoken");
  const loaded = loadTlsContext(
    { prefix, certfile, keyfile, cacertfile, password: settings[`${prefix}.password`] },
    {
      minVersion: versions.includes("tlsv1.2") ? "TLSv1.2" : "TLSv1.3",
      maxVersion: versions.includes("tlsv1.3") ? "TLSv1.3" : "TLSv1.2",
      ciphers: settings[`${prefix}.ciphers`]?.join(":"),
      honorCipherOrder: settings[`${prefix}.honor_cipher_order`],
    },
  );
  const protocol = TLS_PROTOCOLS[prefix];
  return {
    ...loaded,
    clientCertificate: isRequired ? "required" : verifies ? "optional" : "ignored",
    maxIntermediates: settings[`${prefix}.depth`],
    depthSetting: `${prefix}.depth`,
    handshakeTimeoutMs: settings.handshake_timeout,
    refused: (client, reason) => logger.warn({ client, protocol, reason }, "TLS handshake failed"),
  };
}
