import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { getJson, requireAbsent, route, send } from "../api/requests.ts";
import type { ApiVhost } from "../api/shapes.ts";
import { Confirm, countOf } from "../forms/confirm.tsx";
import { Action, DialogForm } from "../forms/dialog.tsx";
import { Check, Choice, TextField, textOf } from "../forms/fields.tsx";
import { minor, numberColumn, textColumn } from "../parts/columns.tsx";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Facts, Heading, Loaded, Panel } from "../parts/layout.tsx";
import { VhostLink } from "../parts/links.tsx";
import { LengthChart, RateChart } from "../parts/message-charts.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import { Badge, visible } from "../parts/text.tsx";
import { href } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { PermissionLists } from "./permissions.tsx";

export function VhostList(): VNode {
  return (
    <>
      <Heading title="Vhosts">
        <Action label="Add a vhost" kind="primary">
          <VhostForm />
        </Action>
      </Heading>
      <PagedList<ApiVhost>
        path="vhosts"
        noun="vhost"
        keyOf={({ name }) => name}
        columns={[
          { title: "Name", sort: "name", kind: "main", cell: ({ name }) => <VhostLink name={name} /> },
          minor(textColumn("Description", "description")),
          minor(textColumn("Default queue type", "default_queue_type")),
          numberColumn("Ready", "messages_ready"),
          numberColumn("Unacked", "messages_unacknowledged"),
        ]}
      />
    </>
  );
}

export function VhostPage({ name }: { name: string }): VNode {
  const polled = usePolled<ApiVhost>(route`vhosts/${name}` + useHistoryQuery(["lengths", "msg_rates"]));
  const vhost = polled.failure ? undefined : polled.data;
  const contents = ["queues", "exchanges", "connections", "policies"].map((kind) => (
    <a key={kind} href={href([kind], { vhost: name })}>
      {kind}
    </a>
  ));
  return (
    <>
      <Heading
        title={name}
        context={<a href="#/vhosts">Vhost</a>}
        badges={vhost?.protected_from_deletion && <Badge>protected</Badge>}
      >
        {vhost && (
          <Action label="Edit">
            <VhostForm vhost={vhost} />
          </Action>
        )}
        {vhost?.protected_from_deletion === false && (
          <Action label="Delete" kind="danger">
            <DeleteVhost name={name} />
          </Action>
        )}
      </Heading>
      <Loaded of={polled}>
        {(vhost) => (
          <>
            <Charts>
              <LengthChart title="Messages in queues" of={vhost} />
              <RateChart of={vhost.message_stats} />
            </Charts>
            <Panel title="Details">
              <Facts
                of={{
                  Description: visible(vhost.description) || undefined,
                  Tags: visible(vhost.tags.join(", ")) || undefined,
                  "Default queue type": vhost.default_queue_type,
                  Contents: <span class="link-row">{contents}</span>,
                }}
              />
            </Panel>
            <PermissionLists vhost={name} />
          </>
        )}
      </Loaded>
    </>
  );
}

function VhostForm({ vhost }: { vhost?: ApiVhost }): VNode {
  const save = async (form: FormData): Promise<string> => {
    const name = vhost?.name ?? textOf(form, "name");
    const path = route`vhosts/${name}`;
    if (!vhost) await requireAbsent(path, "a vhost");
    const fields = ["description", "tags", "default_queue_type"].map((field) => [field, textOf(form, field)]);
    await send("PUT", path, Object.fromEntries(fields));
    if (form.has("protected") !== (vhost?.protected_from_deletion ?? false)) {
      await send(form.has("protected") ? "POST" : "DELETE", `${path}/deletion/protection`);
    }
    location.hash = href(["vhosts", name]);
    return `Saved vhost ${name}.`;
  };
  const types = [...(vhost ? [] : [["", "The broker's default"] as const]), "classic", "quorum"];
  return (
    <DialogForm title={vhost ? `Edit vhost ${vhost.name}` : "Add a vhost"} verb="Save" onSubmit={save}>
      {!vhost && <TextField label="Name" name="name" required />}
      <TextField label="Description" name="description" defaultValue={vhost?.description} />
      <div class="columns">
        <TextField
          label="Tags"
          name="tags"
          defaultValue={vhost?.tags.join(", ")}
          placeholder="with commas between them"
        />
        <Choice
          label="Default queue type"
          name="default_queue_type"
          options={types}
          initial={vhost?.default_queue_type}
        />
      </div>
      <Check label="Protect it from being deleted" name="protected" initial={vhost?.protected_from_deletion} />
    </DialogForm>
  );
}

function DeleteVhost({ name }: { name: string }): VNode {
  const path = route`vhosts/${name}`;
  const cost = async (): Promise<string> => {
    const [{ messages = 0 }, queues, connections] = await Promise.all([
      getJson<ApiVhost>(path),
      countOf(route`queues/${name}`),
      countOf(`${path}/connections`),
    ]);
    return (
      `This deletes ${counted(queues, "queue")} with ${counted(messages, "message")}, and all the vhost's exchanges, ` +
      `policies and permissions. It closes ${counted(connections, "connection")}, and cannot be undone.`
    );
  };
  const remove = async (form: FormData): Promise<string> => {
    if (textOf(form, "name") !== name) throw new Error("That is not the name of this vhost.");
    await send("DELETE", path);
    location.hash = href(["vhosts"]);
    return `Deleted vhost ${name}.`;
  };
  return (
    <Confirm title={`Delete vhost ${name}?`} verb="Delete" cost={cost} onConfirm={remove}>
      <TextField label="Type its name to confirm" name="name" required />
    </Confirm>
  );
}
