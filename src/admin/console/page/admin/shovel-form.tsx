import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { requireAbsent, route, send } from "../api/requests.ts";
import type { ApiTable } from "../api/shapes.ts";
import { DialogForm } from "../forms/dialog.tsx";
import { Choice, TextField, textOf, VhostChoice } from "../forms/fields.tsx";
import { type KnownKeys, TableField, tableOf } from "../forms/table-field.tsx";
import { Loaded } from "../parts/layout.tsx";
import { usePolled } from "../state/polling.ts";
import { vhosts } from "../state/session.ts";

const ENDS = ["src", "dest"] as const;
const END_KEYS = ENDS.flatMap((end) => ["uri", "queue", "exchange", "exchange-key"].map((key) => `${end}-${key}`));
const OPTIONS: KnownKeys = {
  "ack-mode": "text",
  "src-prefetch-count": "number",
  "reconnect-delay": "number",
  "src-delete-after": "text",
  "src-queue-args": "json",
  "dest-queue-args": "json",
  "dest-add-forward-headers": "boolean",
};

interface ApiShovelParameter {
  readonly vhost: string;
  readonly name: string;
  readonly value: ApiTable;
}

function pathOf(vhost: string, name: string): string {
  return route`parameters/shovel/${vhost}/${name}`;
}

export function EditShovel({ vhost, name }: { vhost: string; name: string }): VNode {
  return (
    <Loaded of={usePolled<ApiShovelParameter>(pathOf(vhost, name))}>
      {(shovel) => <ShovelForm shovel={shovel} />}
    </Loaded>
  );
}

export function ShovelForm({ shovel }: { shovel?: ApiShovelParameter }): VNode {
  const save = async (form: FormData): Promise<string> => {
    const { vhost, name } = shovel ?? { vhost: textOf(form, "vhost"), name: textOf(form, "name") };
    const ends = END_KEYS.flatMap((key) => {
      const text = textOf(form, key);
      if (!key.endsWith("-uri")) return text ? [[key, text]] : [];
      const uris = (text.trim() || route`amqp:///${vhost}`).split(/\s+/);
      return [[key, uris.length > 1 ? uris : uris[0]]];
    });
    const value = { ...tableOf(form, "options"), ...Object.fromEntries(ends) };
    if (!shovel) await requireAbsent(pathOf(vhost, name), "a shovel");
    await send("PUT", pathOf(vhost, name), { value });
    return `Saved shovel ${name}.`;
  };
  const value = shovel?.value ?? {};
  const options = Object.fromEntries(Object.entries(value).filter(([key]) => !END_KEYS.includes(key)));
  return (
    <DialogForm title={shovel ? `Edit shovel ${shovel.name}` : "Add a shovel"} verb="Save" onSubmit={save}>
      {!shovel && (
        <div class="columns">
          <TextField label="Name" name="name" required />
          <VhostChoice among={vhosts.value.map(({ name }) => name)} />
        </div>
      )}
      {ENDS.map((end) => (
        <EndFields key={end} end={end} value={value} />
      ))}
      <TableField label="Options" name="options" noun="option" known={OPTIONS} initial={options} />
    </DialogForm>
  );
}

function EndFields({ end, value }: { end: "src" | "dest"; value: ApiTable }): VNode {
  const initial = (key: string): string => [value[`${end}-${key}`] ?? []].flat().join(" ");
  const [kind, setKind] = useState(`${end}-uri` in value && !initial("queue") ? "exchange" : "queue");
  const side = end === "src" ? "Source" : "Destination";
  return (
    <>
      <TextField
        label={`${side} URI`}
        name={`${end}-uri`}
        defaultValue={initial("uri")}
        placeholder="Empty for this vhost, or amqp://user:password@host/vhost"
      />
      <div class="columns">
        <Choice
          label={`${side} kind`}
          name={`${end}-kind`}
          options={["queue", "exchange"]}
          initial={kind}
          onChoose={setKind}
        />
        <TextField
          key={kind}
          label={`${side} ${kind}`}
          name={`${end}-${kind}`}
          defaultValue={initial(kind)}
          required={kind === "queue"}
        />
        {kind === "exchange" && (
          <TextField label={`${side} key`} name={`${end}-exchange-key`} defaultValue={initial("exchange-key")} />
        )}
      </div>
    </>
  );
}
