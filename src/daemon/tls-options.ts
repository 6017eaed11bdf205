import type { Logger } from "../platform/logger.ts";
import { loadTlsContext, type TlsListenerOptions } from "../platform/network/tls.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { listenAddresses } from "../settings/listeners.ts";
import type { Settings } from "../settings/schema.ts";

/** Checks the `ssl_options` and loads their files. Returns undefined if there is no TLS listener. */
export function tlsOptionsOf(settings: Settings, logger: Logger): TlsListenerOptions | undefined {
  if (listenAddresses(settings, "ssl").length === 0) return undefined;
  const { "ssl_options.certfile": certfile, "ssl_options.cacertfile": cacertfile } = settings;
  const verifies = settings["ssl_options.verify"] === "verify_peer";
  const isRequired = settings["ssl_options.fail_if_no_peer_cert"] ?? verifies;
  if (!certfile) throw new OperatorError("listeners.ssl needs ssl_options.certfile and ssl_options.keyfile");
  if (verifies && !cacertfile) throw new OperatorError("ssl_options.verify = verify_peer needs ssl_options.cacertfile");
  if (isRequired && !verifies) {
    throw new OperatorError("ssl_options.fail_if_no_peer_cert needs ssl_options.verify = verify_peer");
  }
  const keyfile = settings["ssl_options.keyfile"] ?? certfile;
  const versions = settings["ssl_options.versions"];
  const obsolete = versions.filter((version) => version === "tlsv1" || version === "tlsv1.1");
  if (obsolete.length === versions.length) throw new OperatorError("ssl_options.versions needs tlsv1.2 or tlsv1.3");
  if (obsolete.length > 0) logger.warn({ versions: obsolete }, "these versions of TLS are obsolete, and not spoken");
  const context = loadTlsContext(
    { certfile, keyfile, cacertfile, password: settings["ssl_options.password"] },
    {
      minVersion: versions.includes("tlsv1.2") ? "TLSv1.2" : "TLSv1.3",
      maxVersion: versions.includes("tlsv1.3") ? "TLSv1.3" : "TLSv1.2",
      ciphers: settings["ssl_options.ciphers"]?.join(":"),
      honorCipherOrder: settings["ssl_options.honor_cipher_order"],
    },
  );
  return {
    context,
    clientCertificate: isRequired ? "required" : verifies ? "optional" : "ignored",
    maxIntermediates: settings["ssl_options.depth"],
    handshakeTimeoutMs: settings.handshake_timeout,
    refused: (client, reason) => logger.warn({ client, reason }, "TLS handshake failed"),
  };
}
