import type { VNode } from "preact";
import { requireAbsent, route, send } from "../api/requests.ts";
import type { ApiDestination } from "../api/shapes.ts";
import { Action, DialogForm } from "../forms/dialog.tsx";
import { Check, Choice, TextField, textOf, VhostChoice } from "../forms/fields.tsx";
import { EXCHANGE_ARGUMENTS } from "../forms/known-keys.ts";
import { TableField, tableOf } from "../forms/table-field.tsx";
import { minor, rateColumn, textColumn, useVhostColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { ExchangeLink, PolicyLink } from "../parts/links.tsx";
import { PagedList, useVhostPath, VhostPicker } from "../parts/paged-list.tsx";
import { href } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { useVhostsWith } from "../state/session.ts";
import { featuresOf } from "./exchange-page.tsx";

export function ExchangeList(): VNode {
  const configurable = useVhostsWith("configure");
  const vhostColumn = useVhostColumn((exchange: ApiDestination) => exchange.vhost);
  return (
    <>
      <Heading title="Exchanges">
        {configurable.length > 0 && (
          <Action label="Declare an exchange" kind="primary">
            <DeclareExchange vhosts={configurable} />
          </Action>
        )}
      </Heading>
      <PagedList<ApiDestination>
        path={useVhostPath("exchanges")}
        noun="exchange"
        keyOf={({ vhost, name }) => [vhost, name]}
        columns={[
          {
            title: "Name",
            sort: "name",
            kind: "main",
            cell: ({ vhost, name }) => <ExchangeLink vhost={vhost} name={name} />,
          },
          vhostColumn,
          textColumn("Type", "type"),
          minor({ title: "Features", cell: featuresOf }),
          minor({
            title: "Policy",
            sort: "policy",
            cell: ({ vhost, policy }) => policy && <PolicyLink vhost={vhost} name={policy} />,
          }),
          rateColumn("In/s", "publish_in_details"),
          minor(rateColumn("Out/s", "publish_out_details")),
        ]}
      >
        <VhostPicker />
      </PagedList>
    </>
  );
}

const TYPES_REST_MS = 60_000;

function DeclareExchange({ vhosts }: { vhosts: readonly string[] }): VNode {
  const { data } = usePolled<{ exchange_types: { name: string }[] }>("overview?columns=exchange_types", TYPES_REST_MS);
  const declare = async (form: FormData): Promise<string> => {
    const [vhost, name] = [textOf(form, "vhost"), textOf(form, "name")];
    const path = route`exchanges/${vhost}/${name}`;
    const flags = Object.fromEntries(["durable", "auto_delete", "internal"].map((flag) => [flag, form.has(flag)]));
    const body = { type: textOf(form, "type"), ...flags, arguments: tableOf(form, "arguments") };
    await requireAbsent(path, "an exchange");
    await send("PUT", path, body);
    location.hash = href(["exchanges", vhost, name]);
    return `Declared exchange ${name}.`;
  };
  return (
    <DialogForm title="Declare an exchange" verb="Declare" onSubmit={declare}>
      <TextField label="Name" name="name" required />
      <div class="columns">
        <VhostChoice among={vhosts} />
        <Choice
          label="Type"
          name="type"
          initial="direct"
          options={data?.exchange_types.map(({ name }) => name) ?? ["direct"]}
        />
      </div>
      <div class="checks">
        <Check label="Durable" name="durable" initial />
        <Check label="Delete with its last binding" name="auto_delete" />
        <Check label="Internal" name="internal" />
      </div>
      <TableField label="Arguments" name="arguments" noun="argument" known={EXCHANGE_ARGUMENTS} />
    </DialogForm>
  );
}
