import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { route, send } from "../api/requests.ts";
import type { ApiBinding } from "../api/shapes.ts";
import { Confirm } from "../forms/confirm.tsx";
import { Action, DialogForm } from "../forms/dialog.tsx";
import { Choice, NameField, TextField, textOf } from "../forms/fields.tsx";
import { TableField, tableOf } from "../forms/table-field.tsx";
import { textColumn } from "../parts/columns.tsx";
import { ExchangeLink, QueueLink } from "../parts/links.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import { Badge, Pairs } from "../parts/text.tsx";

/** The object whose bindings are shown: a queue, or an exchange as their source or their destination. */
interface BindingEnd {
  readonly vhost: string;
  readonly name: string;
  readonly side: "queue" | "source" | "destination";
}

type BoundPair = Pick<ApiBinding, "vhost" | "source" | "destination" | "destination_type">;

function pathOf({ vhost, source, destination, destination_type: type }: BoundPair): string {
  return route`bindings/${vhost}/e/${source}/${type === "queue" ? "q" : "e"}/${destination}`;
}

export function BindingList({ mayChange, ...end }: BindingEnd & { mayChange: boolean }): VNode {
  const { vhost, name, side } = end;
  const isOutgoing = side === "source";
  const otherEnd = isOutgoing ? "destination" : "source";
  return (
    <PagedList<ApiBinding>
      id={side === "destination" ? "incoming-" : ""}
      title={side === "queue" ? undefined : isOutgoing ? "Bindings from it" : "Bindings to it"}
      path={
        side === "queue" ? route`queues/${vhost}/${name}/bindings` : route`exchanges/${vhost}/${name}/bindings/${side}`
      }
      noun="binding"
      filterFields={[otherEnd, "routing_key"]}
      defaultSort={otherEnd}
      keyOf={({ source, destination, destination_type, properties_key }) => [
        source,
        destination,
        destination_type,
        properties_key,
      ]}
      columns={[
        {
          title: isOutgoing ? "To" : "From",
          sort: otherEnd,
          kind: "main",
          cell: (binding) =>
            isOutgoing ? <Destination of={binding} /> : <ExchangeLink vhost={vhost} name={binding.source} />,
        },
        textColumn("Routing key", "routing_key"),
        { title: "Arguments", isMinor: true, cell: (binding) => <Pairs of={binding.arguments} /> },
        mayChange && {
          title: "Actions",
          kind: "actions",
          // Every queue is bound to the default exchange, for as long as it exists.
          cell: (binding) =>
            binding.source !== "" && (
              <Action label="Unbind" kind="danger">
                <Unbind binding={binding} />
              </Action>
            ),
        },
      ]}
    >
      {mayChange && (
        <Action label={isOutgoing ? "Bind to…" : "Bind from…"}>
          <Bind {...end} />
        </Action>
      )}
    </PagedList>
  );
}

function Destination({ of: { vhost, destination, destination_type: type } }: { of: ApiBinding }): VNode {
  if (type === "queue") return <QueueLink vhost={vhost} name={destination} />;
  return (
    <>
      <ExchangeLink vhost={vhost} name={destination} /> <Badge>exchange</Badge>
    </>
  );
}

function Bind({ vhost, name, side }: BindingEnd): VNode {
  const [type, setType] = useState<ApiBinding["destination_type"]>(side === "destination" ? "exchange" : "queue");
  const bind = async (form: FormData): Promise<string> => {
    const other = textOf(form, "other");
    const [source, destination] = side === "source" ? [name, other] : [other, name];
    const body = { routing_key: textOf(form, "routing_key"), arguments: tableOf(form, "arguments") };
    await send("POST", pathOf({ vhost, source, destination, destination_type: type }), body);
    return `Bound ${destination} to ${source}.`;
  };
  return (
    <DialogForm title={side === "source" ? `Route from ${name}` : `Route to ${name}`} verb="Bind" onSubmit={bind}>
      {side === "source" ? (
        <div class="columns">
          <NameField label="To" name="other" listPath={route`${type}s/${vhost}`} />
          <Choice
            label="Kind"
            name="type"
            options={["queue", "exchange"]}
            onChoose={(kind) => setType(kind as typeof type)}
          />
        </div>
      ) : (
        <NameField label="From exchange" name="other" listPath={route`exchanges/${vhost}`} />
      )}
      <TextField label="Routing key" name="routing_key" />
      <TableField label="Arguments" name="arguments" noun="argument" known={{ "x-match": "text" }} />
    </DialogForm>
  );
}

function Unbind({ binding }: { binding: ApiBinding }): VNode {
  const { source, destination, routing_key: key } = binding;
  const cost = async (): Promise<string> =>
    `This deletes 1 binding, with the key "${key}". What only it routes from ${source} no longer reaches ${destination}.`;
  const unbind = async (): Promise<string> => {
    await send("DELETE", pathOf(binding) + route`/${binding.properties_key}`);
    return `Unbound ${destination} from ${source}.`;
  };
  return <Confirm title={`Unbind ${destination} from ${source}?`} verb="Unbind" cost={cost} onConfirm={unbind} />;
}
