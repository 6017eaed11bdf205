import type { VNode } from "preact";
import { counted, size } from "../../../diagnosis/figures.ts";
import { getJson, requireAbsent, route, send } from "../api/requests.ts";
import type { ApiQueue } from "../api/shapes.ts";
import { Confirm } from "../forms/confirm.tsx";
import { DialogForm } from "../forms/dialog.tsx";
import { Check, Choice, TextField, textOf, VhostChoice } from "../forms/fields.tsx";
import { QUEUE_ARGUMENTS } from "../forms/known-keys.ts";
import { TableField, tableOf } from "../forms/table-field.tsx";
import { href } from "../state/address.ts";

const TYPES = [
  ["", "The vhost's default"],
  ["quorum", "Quorum: replicated"],
  ["classic", "Classic: on one node"],
] as const;

export function DeclareQueue({ vhosts }: { vhosts: readonly string[] }): VNode {
  const declare = async (form: FormData): Promise<string> => {
    const [vhost, name] = [textOf(form, "vhost"), textOf(form, "name")];
    const path = route`queues/${vhost}/${name}`;
    const body = {
      type: textOf(form, "type"),
      durable: form.has("durable"),
      auto_delete: form.has("auto_delete"),
      arguments: tableOf(form, "arguments"),
    };
    await requireAbsent(path, "a queue");
    await send("PUT", path, body);
    location.hash = href(["queues", vhost, name]);
    return `Declared queue ${name}.`;
  };
  return (
    <DialogForm title="Declare a queue" verb="Declare" onSubmit={declare}>
      <TextField label="Name" name="name" required />
      <div class="columns">
        <VhostChoice among={vhosts} />
        <Choice label="Type" name="type" options={TYPES} />
      </div>
      <div class="checks">
        <Check label="Durable" name="durable" initial />
        <Check label="Delete when its last consumer leaves" name="auto_delete" />
      </div>
      <TableField label="Arguments" name="arguments" noun="argument" known={QUEUE_ARGUMENTS} />
    </DialogForm>
  );
}

/** Throws if its counts are not known, which must not read as an empty queue. */
async function current({ vhost, name }: ApiQueue): Promise<Required<ApiQueue>> {
  const queue = await getJson<ApiQueue>(route`queues/${vhost}/${name}`);
  if (queue.messages === undefined) throw new Error("its leader does not answer");
  return queue as Required<ApiQueue>;
}

export function PurgeQueue({ queue }: { queue: ApiQueue }): VNode {
  const cost = async (): Promise<string> => {
    const {
      messages_ready: ready,
      messages_dlx: dead,
      messages_unacknowledged: unacked,
      messages_delayed: waiting,
    } = await current(queue);
    const delayed = waiting > 0 ? ` and ${counted(waiting, "delayed message")}` : "";
    const deadLetters = dead > 0 ? ` and ${counted(dead, "waiting dead letter")}` : "";
    const kept = unacked > 0 ? ` Consumers keep ${counted(unacked, "unacknowledged message")}.` : "";
    return `This deletes ${counted(ready, "ready message")}${delayed}${deadLetters}, and cannot be undone.${kept}`;
  };
  const purge = async (): Promise<string> => {
    await send("DELETE", route`queues/${queue.vhost}/${queue.name}/contents`);
    return `Purged queue ${queue.name}.`;
  };
  return <Confirm title={`Purge queue ${queue.name}?`} verb="Purge" cost={cost} onConfirm={purge} />;
}

export function DeleteQueue({ queue, mayForce }: { queue: ApiQueue; mayForce: boolean }): VNode {
  const cost = async (): Promise<string> => {
    const { messages, messages_dlx: dead, message_bytes: bytes, consumers } = await current(queue);
    const contents = `${counted(messages + dead, "message")} (${size(bytes)})`;
    return `This deletes the queue with ${contents} and cancels ${counted(consumers, "consumer")}. It cannot be undone.`;
  };
  const remove = async (form: FormData): Promise<string> => {
    await send("DELETE", route`queues/${queue.vhost}/${queue.name}` + (form.has("force") ? "?force=true" : ""));
    location.hash = href(["queues"]);
    return `Deleted queue ${queue.name}.`;
  };
  return (
    <Confirm title={`Delete queue ${queue.name}?`} verb="Delete" cost={cost} onConfirm={remove}>
      {queue.stale && mayForce && <Check label="Give up its messages, although its nodes are away" name="force" />}
    </Confirm>
  );
}
