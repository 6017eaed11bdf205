import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { getJson, requireAbsent, route, send } from "../api/requests.ts";
import type { ApiDestination, ApiPolicy } from "../api/shapes.ts";
import { Confirm } from "../forms/confirm.tsx";
import { Action, DialogForm } from "../forms/dialog.tsx";
import { Choice, TextField, textOf, VhostChoice } from "../forms/fields.tsx";
import { POLICY_KEYS } from "../forms/known-keys.ts";
import { TableField, tableOf } from "../forms/table-field.tsx";
import { minor, numberColumn, textColumn, useVhostColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { PagedList, useVhostPath, VhostPicker } from "../parts/paged-list.tsx";
import { Name, Pairs } from "../parts/text.tsx";
import { useAccess, useVhostsWith, vhosts } from "../state/session.ts";

const QUEUE_TARGETS = ["queues", "classic_queues", "quorum_queues"];

function kindOf(isOperator: boolean): string {
  return isOperator ? "operator-policies" : "policies";
}

export function PolicyList({ isOperator }: { isOperator: boolean }): VNode {
  const [isAdministrator, isPolicymaker] = [useAccess("administrator"), useAccess("policymaker")];
  const own = useVhostsWith("is_member");
  const writable = isAdministrator ? vhosts.value.map(({ name }) => name) : isPolicymaker && !isOperator ? own : [];
  const vhostColumn = useVhostColumn((policy: ApiPolicy) => policy.vhost);
  return (
    <>
      <Heading title={isOperator ? "Operator policies" : "Policies"}>
        {writable.length > 0 && (
          <Action label="Add a policy" kind="primary">
            <PolicyForm isOperator={isOperator} vhosts={writable} />
          </Action>
        )}
      </Heading>
      <PagedList<ApiPolicy>
        path={useVhostPath(kindOf(isOperator))}
        noun="policy"
        plural="policies"
        keyOf={({ vhost, name }) => [vhost, name]}
        columns={[
          textColumn("Name", "name"),
          vhostColumn,
          {
            title: "Pattern",
            sort: "pattern",
            cell: ({ pattern }) => (
              <code>
                <Name of={pattern} />
              </code>
            ),
          },
          minor(textColumn("Applies to", "apply-to")),
          minor(numberColumn("Priority", "priority")),
          { title: "Definition", kind: "main", cell: ({ definition }) => <Pairs of={definition} /> },
          writable.length > 0 && {
            title: "Actions",
            kind: "actions",
            cell: (policy) => (
              <>
                <Action label="Edit">
                  <PolicyForm isOperator={isOperator} vhosts={writable} policy={policy} />
                </Action>
                <Action label="Delete" kind="danger">
                  <DeletePolicy isOperator={isOperator} policy={policy} />
                </Action>
              </>
            ),
          },
        ]}
      >
        <VhostPicker />
      </PagedList>
    </>
  );
}

function PolicyForm({
  isOperator,
  vhosts,
  policy,
}: {
  isOperator: boolean;
  vhosts: string[];
  policy?: ApiPolicy;
}): VNode {
  const save = async (form: FormData): Promise<string> => {
    const { vhost, name } = policy ?? { vhost: textOf(form, "vhost"), name: textOf(form, "name") };
    const path = kindOf(isOperator) + route`/${vhost}/${name}`;
    const body = {
      pattern: textOf(form, "pattern"),
      "apply-to": textOf(form, "apply-to"),
      priority: Number(textOf(form, "priority")),
      definition: tableOf(form, "definition"),
    };
    if (!policy) await requireAbsent(path, "a policy");
    await send("PUT", path, body);
    return `Saved policy ${name}.`;
  };
  const targets = new Set([
    ...QUEUE_TARGETS,
    ...(isOperator ? [] : ["exchanges", "all"]),
    policy?.["apply-to"] ?? "queues",
  ]);
  return (
    <DialogForm title={policy ? `Edit policy ${policy.name}` : "Add a policy"} verb="Save" onSubmit={save}>
      {!policy && (
        <div class="columns">
          <TextField label="Name" name="name" required />
          <VhostChoice among={vhosts} />
        </div>
      )}
      <TextField
        label="Pattern"
        name="pattern"
        defaultValue={policy?.pattern}
        required={!policy}
        hint="A regular expression for names, such as ^orders\. A length limit or a TTL also drops messages that are queued already."
      />
      <div class="columns">
        <Choice label="Applies to" name="apply-to" options={[...targets]} initial={policy?.["apply-to"]} />
        <TextField label="Priority" name="priority" type="number" defaultValue={String(policy?.priority ?? 0)} />
      </div>
      <TableField
        label="Definition"
        name="definition"
        noun="rule"
        known={POLICY_KEYS}
        initial={policy?.definition ?? { "": "" }}
      />
    </DialogForm>
  );
}

function DeletePolicy({ isOperator, policy: { vhost, name } }: { isOperator: boolean; policy: ApiPolicy }): VNode {
  const field = isOperator ? "operator_policy" : "policy";
  const countIn = async (kind: "queue" | "exchange"): Promise<string> => {
    const rows = await getJson<ApiDestination[]>(route`${kind}s/${vhost}?columns=${field}`);
    return counted(rows.filter((row) => row[field] === name).length, kind);
  };
  const cost = async (): Promise<string> =>
    `It applies to ${await countIn("queue")} and ${await countIn("exchange")}, which lose its rules at once.`;
  const remove = async (): Promise<string> => {
    await send("DELETE", kindOf(isOperator) + route`/${vhost}/${name}`);
    return `Deleted policy ${name}.`;
  };
  return <Confirm title={`Delete policy ${name}?`} verb="Delete" cost={cost} onConfirm={remove} />;
}
