import { DEFAULT_PERIOD, PERIOD_UNITS } from "../../../admin/certificate-expiry.ts";
import type { CertificateRow } from "../../../admin/certificates.ts";
import { ApiRefusal } from "../../api/client.ts";
import { apiCommand } from "../../api/command.ts";
import { type CommandOutput, done, table } from "../../api/output.ts";
import { Verbs } from "../../command-line/command.ts";
import { choiceFlag, integerFlag, withDefault } from "../../command-line/flags.ts";

const COLUMNS = ["setting", "expires_at", "serial", "subject"] as const;

export const certificateVerbs: Verbs = new Verbs({
  list: apiCommand({
    describe: "List the TLS certificates that a node has loaded",
    async run(api): Promise<CommandOutput> {
      const rows = await api.call<CertificateRow[]>("GET", "/certificates");
      return { json: rows, lines: table(rows, COLUMNS) };
    },
  }),
  check: apiCommand({
    describe: "Fail if a TLS certificate that a node has loaded expires soon",
    examples: ["weir certificate check --within 10 --unit days"],
    flags: {
      within: withDefault(DEFAULT_PERIOD.within, integerFlag(0, 100_000, "How many units count as soon")),
      unit: withDefault(DEFAULT_PERIOD.unit, choiceFlag("UNIT", PERIOD_UNITS, "The unit of --within")),
    },
    async run(api, { within, unit }): Promise<CommandOutput> {
      const period = `${within} ${within === 1 ? unit.slice(0, -1) : unit}`;
      try {
        await api.call("GET", `/health/checks/certificate-expiration/${within}/${unit}`);
        return done(`No certificate expires within ${period}.`);
      } catch (error) {
        if (!(error instanceof ApiRefusal && "expired" in error.body)) throw error;
        const lines = table(error.body.expired as CertificateRow[], COLUMNS);
        return { json: error.body, lines, failure: `these certificates expire within ${period}, or have expired` };
      }
    },
  }),
});
