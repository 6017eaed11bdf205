import type { VNode } from "preact";
import type { AuthBody } from "../../../http/login/session-bodies.ts";
import { route } from "../api/requests.ts";
import type { ApiUser } from "../api/shapes.ts";
import { Action } from "../forms/dialog.tsx";
import { Facts, Heading, Loaded, Panel } from "../parts/layout.tsx";
import { UserLink } from "../parts/links.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import { Badge, Muted, visible } from "../parts/text.tsx";
import { href } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { PermissionLists } from "./permissions.tsx";
import { DeleteUser, UserForm } from "./user-forms.tsx";

function UserTags({ of: { tags } }: { of: ApiUser }): VNode {
  if (tags.length === 0) return <Muted>none: for AMQP only</Muted>;
  return (
    <span class="badges">
      {tags.map((tag) => (
        <Badge key={tag}>{visible(tag)}</Badge>
      ))}
    </span>
  );
}

function loginOf({ password_hash }: ApiUser): string {
  return password_hash ? "password" : "certificate only";
}

export function UserList(): VNode {
  return (
    <>
      <Heading title="Users">
        <Action label="Add a user" kind="primary">
          <UserForm />
        </Action>
      </Heading>
      <PagedList<ApiUser>
        path="users"
        noun="user"
        keyOf={({ name }) => name}
        columns={[
          { title: "Name", sort: "name", kind: "main", cell: ({ name }) => <UserLink name={name} /> },
          { title: "Tags", cell: (user) => <UserTags of={user} /> },
          { title: "Logs in by", cell: loginOf },
        ]}
      />
    </>
  );
}

export function UserPage({ name }: { name: string }): VNode {
  const polled = usePolled<ApiUser>(route`users/${name}`);
  const user = polled.failure ? undefined : polled.data;
  const isUnlisted = polled.failure?.status === 404;
  const ways = usePolled<AuthBody>(isUnlisted ? "auth" : undefined);
  const connections = <a href={href(["connections"], { filter: name })}>Show them</a>;
  if (isUnlisted && ways.data?.oauth_enabled) {
    return (
      <>
        <Heading title={name} context={<a href="#/users">User</a>} />
        <Panel title="Details">
          <p>
            The broker has no user of this name. An OAuth 2 token can name one, and gives it its tags and permissions.
          </p>
          <Facts of={{ Connections: connections }} />
        </Panel>
      </>
    );
  }
  return (
    <>
      <Heading title={name} context={<a href="#/users">User</a>}>
        {user && !user.tags.includes("protected") && (
          <>
            <Action label="Edit">
              <UserForm user={user} />
            </Action>
            <Action label="Delete" kind="danger">
              <DeleteUser name={name} />
            </Action>
          </>
        )}
      </Heading>
      <Loaded of={polled}>
        {(user) => (
          <>
            <Panel title="Details">
              <Facts
                of={{
                  Tags: <UserTags of={user} />,
                  "Logs in by": loginOf(user),
                  Connections: connections,
                }}
              />
            </Panel>
            <PermissionLists user={name} />
          </>
        )}
      </Loaded>
    </>
  );
}
