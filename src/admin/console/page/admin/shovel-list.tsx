import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { getJson, route, send } from "../api/requests.ts";
import { Confirm } from "../forms/confirm.tsx";
import { Action, showToast } from "../forms/dialog.tsx";
import { minor, numberColumn, textColumn, useVhostColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { NodeLink } from "../parts/links.tsx";
import { PagedList, useVhostPath, VhostPicker } from "../parts/paged-list.tsx";
import { Muted, Name, StateBadge, visible } from "../parts/text.tsx";
import { refreshAll } from "../state/polling.ts";
import { useAccess } from "../state/session.ts";
import { EditShovel, ShovelForm } from "./shovel-form.tsx";

type ApiShovelEnds = {
  readonly [Field in `${"src" | "dest"}_${"uri" | "queue" | "exchange" | "exchange_key"}`]?: string;
};

interface ApiShovel extends ApiShovelEnds {
  readonly vhost: string;
  readonly name: string;
  readonly node?: string;
  readonly state: string;
  readonly reason?: string;
  readonly forwarded?: number;
  readonly pending?: number;
}

function pathOf({ vhost, name }: ApiShovel): string {
  return route`shovels/vhost/${vhost}/${name}`;
}

export function ShovelList(): VNode {
  const mayChange = useAccess("administrator");
  const vhostColumn = useVhostColumn((shovel: ApiShovel) => shovel.vhost);
  return (
    <>
      <Heading title="Shovels">
        {mayChange && (
          <Action label="Add a shovel" kind="primary">
            <ShovelForm />
          </Action>
        )}
      </Heading>
      <PagedList<ApiShovel>
        path={useVhostPath("shovels")}
        noun="shovel"
        keyOf={pathOf}
        columns={[
          textColumn("Name", "name"),
          vhostColumn && minor(vhostColumn),
          { title: "State", sort: "state", cell: (shovel) => <ShovelState of={shovel} /> },
          { title: "From", isMinor: true, cell: (shovel) => <ShovelEnd of={shovel} end="src" /> },
          { title: "To", isMinor: true, cell: (shovel) => <ShovelEnd of={shovel} end="dest" /> },
          minor({ title: "Node", sort: "node", cell: ({ node }) => node && <NodeLink name={node} /> }),
          minor(numberColumn("Forwarded", "forwarded")),
          mayChange && { title: "Actions", kind: "actions", cell: (shovel) => <ShovelActions shovel={shovel} /> },
        ]}
      >
        <VhostPicker />
      </PagedList>
    </>
  );
}

function ShovelState({ of: { state, reason } }: { of: ApiShovel }): VNode {
  return (
    <>
      <StateBadge of={state} />
      {reason && <small>{visible(reason)}</small>}
    </>
  );
}

function ShovelEnd({ of, end }: { of: ApiShovel; end: "src" | "dest" }): VNode {
  const [queue, exchange, key] = [of[`${end}_queue`], of[`${end}_exchange`], of[`${end}_exchange_key`]];
  return (
    <>
      <Muted>{queue === undefined ? "exchange" : "queue"}</Muted> <Name of={queue ?? exchange ?? "as published"} />
      {key && <Name of={`, key ${key}`} />}
      <small>
        <Name of={of[`${end}_uri`] ?? ""} />
      </small>
    </>
  );
}

function ShovelActions({ shovel }: { shovel: ApiShovel }): VNode {
  const { vhost, name } = shovel;
  const restart = (): Promise<void> =>
    send("DELETE", `${pathOf(shovel)}/restart`)
      .then(
        () => `Restarted shovel ${name}.`,
        (error: Error) => error.message,
      )
      .then(showToast)
      .then(refreshAll);
  const cost = async (): Promise<string> => {
    const { pending = 0 } = await getJson<ApiShovel>(pathOf(shovel));
    return `This stops the shovel, which has ${counted(pending, "message")} under way. What it has not moved stays in its source queue.`;
  };
  const remove = async (): Promise<string> => {
    await send("DELETE", pathOf(shovel));
    return `Deleted shovel ${name}.`;
  };
  return (
    <>
      <button type="button" onClick={restart}>
        Restart
      </button>
      <Action label="Edit">
        <EditShovel vhost={vhost} name={name} />
      </Action>
      <Action label="Delete" kind="danger">
        <Confirm title={`Delete shovel ${name}?`} verb="Delete" cost={cost} onConfirm={remove} />
      </Action>
    </>
  );
}
