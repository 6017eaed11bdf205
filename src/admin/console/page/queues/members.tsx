import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { route, send } from "../api/requests.ts";
import type { ApiMember, ApiNode, ApiQueue } from "../api/shapes.ts";
import { Confirm } from "../forms/confirm.tsx";
import { Action, DialogForm } from "../forms/dialog.tsx";
import { Choice, textOf } from "../forms/fields.tsx";
import { minor, numberColumn } from "../parts/columns.tsx";
import { Panel } from "../parts/layout.tsx";
import { NodeLink } from "../parts/links.tsx";
import { Table } from "../parts/table.tsx";
import { StateBadge } from "../parts/text.tsx";
import { usePolled } from "../state/polling.ts";
import { useAccess } from "../state/session.ts";

function pathOf({ vhost, name }: ApiQueue, ending: string): string {
  return route`queues/quorum/${vhost}/${name}/` + ending;
}

/** Only an administrator may ask the members how far their logs are. Others see what the queue's row says. */
export function Members({ queue }: { queue: ApiQueue }): VNode {
  const isAdministrator = useAccess("administrator");
  const mayChange = isAdministrator && queue.type === "quorum";
  const status = usePolled<ApiMember[]>(isAdministrator ? pathOf(queue, "status") : undefined);
  const nodes = usePolled<ApiNode[]>(mayChange ? "nodes?columns=name" : undefined).data ?? [];
  const others = nodes.flatMap(({ name }) => (queue.members.includes(name) ? [] : [name]));
  const roleOf = (node: string): string =>
    node === queue.leader ? "leader" : queue.online.includes(node) ? "follower" : "down";
  const members = (!status.failure && status.data) || queue.members.map((node) => ({ node, role: roleOf(node) }));
  return (
    <Panel>
      <Table<ApiMember>
        rows={members}
        keyOf={({ node }) => node}
        columns={[
          { title: "Node", kind: "main", cell: ({ node }) => <NodeLink name={node} /> },
          { title: "Role", cell: ({ role }) => <StateBadge of={role} /> },
          isAdministrator && minor(numberColumn("Term", "term")),
          isAdministrator && numberColumn("Committed", "commit_index"),
          isAdministrator && minor(numberColumn("Last entry", "last_index")),
          mayChange &&
            members.length > 1 && {
              title: "Actions",
              kind: "actions",
              cell: ({ node }) => (
                <Action label="Remove" kind="danger">
                  <RemoveMember queue={queue} node={node} />
                </Action>
              ),
            },
        ]}
      />
      {others.length > 0 && (
        <footer class="actions">
          <Action label="Add a member">
            <AddMember queue={queue} among={others} />
          </Action>
        </footer>
      )}
    </Panel>
  );
}

function AddMember({ queue, among }: { queue: ApiQueue; among: readonly string[] }): VNode {
  const add = async (form: FormData): Promise<string> => {
    const node = textOf(form, "node");
    await send("POST", pathOf(queue, "replicas/add"), { node });
    return `Added ${node} to the members of ${queue.name}.`;
  };
  return (
    <DialogForm title={`Add a member to ${queue.name}`} verb="Add" onSubmit={add}>
      <Choice label="Node" name="node" options={among} />
    </DialogForm>
  );
}

function RemoveMember({ queue, node }: { queue: ApiQueue; node: string }): VNode {
  const left = queue.members.length - 1;
  const cost = async (): Promise<string> =>
    `This deletes the copy on ${node}. With ${counted(left, "member")}, the queue can then lose ` +
    `${counted(Math.floor((left - 1) / 2), "node")} and still serve.`;
  const remove = async (): Promise<string> => {
    await send("DELETE", pathOf(queue, "replicas/delete"), { node });
    return `Removed ${node} from the members of ${queue.name}.`;
  };
  return <Confirm title={`Remove ${node} from ${queue.name}?`} verb="Remove" cost={cost} onConfirm={remove} />;
}
