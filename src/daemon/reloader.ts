import { isDeepStrictEqual } from "node:util";
import type { SigningKeys } from "../broker/access/oauth/signing-keys.ts";
import type { Admission } from "../groups/membership/admission.ts";
import type { Clock } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import type { TlsTerminator } from "../platform/network/tls-terminator.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { changedKeys } from "../settings/changes.ts";
import { oauthSettingsOf } from "../settings/oauth.ts";
import type { Settings } from "../settings/schema.ts";
import { type TlsPrefix, tlsShape } from "../settings/tls.ts";
import { tlsOptionsOf, validityFaultOf } from "./tls-options.ts";

const SIGNING_KEY_SETTING = /^auth_oauth2\.(signing_keys\..+|default_key|https\.cacertfile)$/;

export type LogLevel = Settings["log.console.level"];

/** What a reload did. It names settings and their prefixes, and never has a secret. */
export interface ReloadReport {
  readonly changed: string[];
  readonly unchanged: string[];
  /** For each part that was kept as it was, the reason. */
  readonly failures: { readonly part: string; readonly reason: string }[];
  /** The settings that differ from those at the start, and take effect only at the next. */
  readonly needRestart: string[];
}

export interface ReloadableParts {
  readonly settings: Settings;
  readonly logger: Logger;
  readonly clock: Clock;
  readonly tls: ReadonlyMap<TlsPrefix, TlsTerminator>;
  readonly admission: Admission;
  /** Undefined if the node takes no tokens. */
  readonly signingKeys: SigningKeys | undefined;
  /** Without it, the level is up to whoever gave the node its logger. */
  readonly setLogLevel?: (level: LogLevel) => void;
}

/** Applies new settings to the parts of a node that can change while it runs. A part that fails holds up no other. */
export class Reloader {
  readonly #parts: ReloadableParts;
  /** The last that could be read. */
  #settings: Settings;

  constructor(parts: ReloadableParts) {
    this.#parts = parts;
    this.#settings = parts.settings;
  }

  reload(readSettings: (() => Settings) | undefined): ReloadReport {
    const { settings: atStart, tls, signingKeys, setLogLevel } = this.#parts;
    const before = this.#settings;
    const report: ReloadReport = { changed: [], unchanged: [], failures: [], needRestart: [] };
    const attempt = (part: string, work: () => void): void => {
      try {
        work();
      } catch (error) {
        report.failures.push({ part, reason: (error as Error).message });
      }
    };
    const note = (part: string, isChanged: boolean): void =>
      void report[isChanged ? "changed" : "unchanged"].push(part);

    // At a quieter level, the operator would never learn what became of the request.
    setLogLevel?.("info");
    // After a mistake in the settings the files are still read, or it would let a renewed certificate expire unused.
    attempt("settings", () => {
      this.#settings = readSettings?.() ?? before;
    });
    for (const [prefix, terminator] of tls) attempt(prefix, () => note(prefix, this.#reloadTls(prefix, terminator)));
    if (atStart.peers) attempt("cluster_secret", () => note("cluster_secret", this.#reloadSecrets()));
    if (signingKeys) attempt("auth_oauth2", () => note("auth_oauth2", this.#reloadSigningKeys(signingKeys)));
    const level = this.#settings["log.console.level"];
    if (setLogLevel) note("log.console.level", level !== before["log.console.level"]);

    const reloadable = [
      ...[...tls.keys()].flatMap((prefix) => Object.keys(tlsShape(prefix))),
      ...["cluster_secret", "cluster_secret_secondary"],
      ...(setLogLevel ? ["log.console.level"] : []),
    ];
    const isReloadable = (key: string): boolean =>
      reloadable.includes(key) || (signingKeys !== undefined && SIGNING_KEY_SETTING.test(key));
    report.needRestart.push(...changedKeys(atStart, this.#settings).filter((key) => !isReloadable(key)));
    this.#log(report);
    setLogLevel?.(level);
    return report;
  }

  /** Returns whether anything changed. */
  #reloadTls(prefix: TlsPrefix, terminator: TlsTerminator): boolean {
    const { settings: atStart, logger, clock } = this.#parts;
    const options = tlsOptionsOf(prefix, { ...this.#settings, handshake_timeout: atStart.handshake_timeout }, logger);
    if (isDeepStrictEqual({ ...options, refused: undefined }, { ...terminator.options, refused: undefined }))
      return false;
    const [own] = options.certificates;
    const fault = options.context.cert !== terminator.options.context.cert && validityFaultOf(options, clock);
    if (fault) throw new OperatorError(`cannot use ${prefix}.certfile ${own?.path}: ${fault}`);
    terminator.replace(options);
    const expires = own && new Date(own.validToMs).toISOString();
    logger.info(
      { part: prefix, subject: own?.subject, serial: own?.serial, expires },
      "new connections get this certificate",
    );
    return true;
  }

  /** Returns whether they changed. */
  #reloadSecrets(): boolean {
    if (!this.#settings.cluster_secret) throw new OperatorError("a node that runs in a cluster needs cluster_secret");
    return this.#parts.admission.takeSecretsFrom(this.#settings);
  }

  /** Returns whether they changed. */
  #reloadSigningKeys(keys: SigningKeys): boolean {
    const oauth = oauthSettingsOf(this.#settings);
    return oauth !== undefined && keys.reload(oauth);
  }

  #log({ changed, unchanged, failures, needRestart }: ReloadReport): void {
    const { logger } = this.#parts;
    for (const failure of failures) logger.error(failure, "cannot reload, and keeps what it had");
    if (needRestart.length > 0) logger.warn({ keys: needRestart }, "these settings have changed, and need a restart");
    logger.info({ changed, unchanged, failed: failures.map(({ part }) => part) }, "reloaded");
  }
}
