import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { getJson, route, send } from "../api/requests.ts";
import type { ApiConnection, ApiPermission } from "../api/shapes.ts";
import { Confirm } from "../forms/confirm.tsx";
import { Action, DialogForm } from "../forms/dialog.tsx";
import { NameField, TextField, textOf, VhostChoice } from "../forms/fields.tsx";
import { textColumn } from "../parts/columns.tsx";
import { UserLink, VhostLink } from "../parts/links.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import type { TableColumn } from "../parts/table.tsx";
import { Muted, Name } from "../parts/text.tsx";
import { vhosts } from "../state/session.ts";

const RIGHTS = { configure: "Configure", write: "Write", read: "Read" } as const;

type PermissionRight = keyof typeof RIGHTS;

/** Whose permissions are shown: a user's or a vhost's. One of the two is given. */
interface PermissionOwner {
  readonly user?: string;
  readonly vhost?: string;
}

function rightsOf(isTopic: boolean): PermissionRight[] {
  return isTopic ? ["write", "read"] : ["configure", "write", "read"];
}

function pathOf({ vhost, user, exchange }: Pick<ApiPermission, "vhost" | "user" | "exchange">): string {
  return exchange === undefined
    ? route`permissions/${vhost}/${user}`
    : route`topic-permissions/${vhost}/${user}/${exchange}`;
}

export function PermissionLists(owner: PermissionOwner): VNode {
  return (
    <>
      <PermissionList owner={owner} isTopic={false} />
      <PermissionList owner={owner} isTopic />
    </>
  );
}

function PermissionList({ owner, isTopic }: { owner: PermissionOwner; isTopic: boolean }): VNode {
  const other = owner.user === undefined ? "user" : "vhost";
  const base = owner.user === undefined ? route`vhosts/${owner.vhost ?? ""}` : route`users/${owner.user}`;
  const patternColumn = (right: PermissionRight): TableColumn<ApiPermission> => ({
    title: RIGHTS[right],
    sort: right,
    cell: ({ [right]: pattern }) =>
      pattern ? (
        <code>
          <Name of={pattern} />
        </code>
      ) : (
        <Muted>nothing</Muted>
      ),
  });
  return (
    <PagedList<ApiPermission>
      id={isTopic ? "topic-" : ""}
      title={isTopic ? "Topic permissions" : "Permissions"}
      path={`${base}/${isTopic ? "topic-permissions" : "permissions"}`}
      noun={isTopic ? "topic permission" : "permission"}
      filterFields={[other, "exchange"]}
      defaultSort={other}
      keyOf={pathOf}
      columns={[
        other === "user"
          ? { title: "User", sort: other, kind: "main", cell: ({ user }) => <UserLink name={user} /> }
          : { title: "Vhost", sort: other, kind: "main", cell: ({ vhost }) => <VhostLink name={vhost} /> },
        isTopic && textColumn("Exchange", "exchange"),
        ...rightsOf(isTopic).map(patternColumn),
        {
          title: "Actions",
          kind: "actions",
          cell: (permission) => (
            <>
              <Action label="Edit">
                <PermissionForm owner={permission} isTopic={isTopic} permission={permission} />
              </Action>
              <Action label="Revoke" kind="danger">
                <Revoke permission={permission} />
              </Action>
            </>
          ),
        },
      ]}
    >
      <Action label={isTopic ? "Limit routing keys" : "Grant access"}>
        <PermissionForm owner={owner} isTopic={isTopic} />
      </Action>
    </PagedList>
  );
}

function PermissionForm(props: { owner: PermissionOwner; isTopic: boolean; permission?: ApiPermission }): VNode {
  const { owner, isTopic, permission } = props;
  const save = async (form: FormData): Promise<string> => {
    const { user = textOf(form, "user"), vhost = textOf(form, "vhost") } = owner;
    const exchange = isTopic ? (permission?.exchange ?? textOf(form, "exchange")) : undefined;
    const patterns = Object.fromEntries(rightsOf(isTopic).map((right) => [right, textOf(form, right)]));
    await send("PUT", pathOf({ vhost, user, exchange }), patterns);
    return `Saved what ${user} may do in ${vhost}.`;
  };
  const subject = [owner.user && `of ${owner.user}`, owner.vhost && `in ${owner.vhost}`].filter(Boolean).join(" ");
  return (
    <DialogForm title={`${isTopic ? "Topic permission" : "Permission"} ${subject}`} verb="Save" onSubmit={save}>
      {owner.user === undefined && <NameField label="User" name="user" listPath="users" />}
      {owner.vhost === undefined && <VhostChoice among={vhosts.value.map(({ name }) => name)} />}
      {isTopic && !permission && <TextField label="Topic exchange" name="exchange" required />}
      <p class="muted">
        Each is a regular expression for {isTopic ? "routing keys" : "the names of queues and exchanges"}. An empty one
        permits nothing.
      </p>
      {rightsOf(isTopic).map((right) => (
        <TextField key={right} label={RIGHTS[right]} name={right} defaultValue={permission?.[right] ?? ".*"} />
      ))}
    </DialogForm>
  );
}

function Revoke({ permission }: { permission: ApiPermission }): VNode {
  const { user, vhost, exchange } = permission;
  const cost = async (): Promise<string> => {
    if (exchange !== undefined) return `Without it, ${user} may use every routing key of ${exchange}.`;
    const connections = await getJson<ApiConnection[]>(route`connections/username/${user}?columns=vhost`);
    const count = connections.filter((connection) => connection.vhost === vhost).length;
    return `This closes ${counted(count, "connection")} of ${user}, who can then no longer enter ${vhost}.`;
  };
  const revoke = async (): Promise<string> => {
    await send("DELETE", pathOf(permission));
    return `Revoked the permission of ${user} in ${vhost}.`;
  };
  return (
    <Confirm title={`Revoke the permission of ${user} in ${vhost}?`} verb="Revoke" cost={cost} onConfirm={revoke} />
  );
}
