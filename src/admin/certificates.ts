import { TLS_PROTOCOLS } from "../settings/tls.ts";
import type { NodeView } from "./node-view.ts";

/** As `GET /api/certificates` and a failed check of expiry show it. */
export interface CertificateRow {
  readonly node: string;
  readonly protocol: string;
  /** The setting that names its file, such as `management.ssl.cacertfile`. */
  readonly setting: string;
  readonly file: string;
  readonly subject: string;
  readonly serial: string;
  readonly expires_at: string;
}

/** Those that the node has loaded, which is what clients see, and not what the files hold now. */
export function loadedCertificates({ tls, context }: NodeView): CertificateRow[] {
  return [...tls].flatMap(([prefix, { options }]) =>
    options.certificates.map(({ option, path, subject, serial, validToMs }) => ({
      node: context.settings.node_name,
      protocol: TLS_PROTOCOLS[prefix],
      setting: `${prefix}.${option}`,
      file: path,
      subject,
      serial,
      expires_at: new Date(validToMs).toISOString(),
    })),
  );
}
