import type { VNode } from "preact";
import { route, send } from "../api/requests.ts";
import { DialogForm } from "../forms/dialog.tsx";
import { Check, Field, TextField, textOf } from "../forms/fields.tsx";
import { MESSAGE_PROPERTIES } from "../forms/known-keys.ts";
import { TableField, tableOf } from "../forms/table-field.tsx";

const [TRANSIENT, PERSISTENT] = [1, 2];

/** With `queue`, the message goes straight there, and the form asks for no routing key. */
export function Publish({ vhost, exchange, queue }: { vhost: string; exchange: string; queue?: string }): VNode {
  const publish = async (form: FormData): Promise<string> => {
    const headers = tableOf(form, "headers");
    const { routed } = await send<{ routed: boolean }>("POST", route`exchanges/${vhost}/${exchange}/publish`, {
      routing_key: queue ?? textOf(form, "routing_key"),
      payload: textOf(form, "payload"),
      payload_encoding: form.has("base64") ? "base64" : "string",
      properties: {
        delivery_mode: form.has("persistent") ? PERSISTENT : TRANSIENT,
        ...tableOf(form, "properties"),
        ...(Object.keys(headers).length > 0 && { headers }),
      },
    });
    if (!routed) throw new Error("No binding matches, so the message reached no queue and was dropped.");
    return "Published 1 message.";
  };
  return (
    <DialogForm title={`Publish to ${queue ?? exchange}`} verb="Publish" onSubmit={publish}>
      {queue === undefined && <TextField label="Routing key" name="routing_key" />}
      <Field label="Body">
        <textarea name="payload" rows={6} spellcheck={false} />
      </Field>
      <div class="checks">
        <Check label="Persistent" name="persistent" initial />
        <Check label="It is written in base64" name="base64" />
      </div>
      <TableField label="Headers" name="headers" noun="header" />
      <TableField label="Properties" name="properties" noun="property" known={MESSAGE_PROPERTIES} />
    </DialogForm>
  );
}
