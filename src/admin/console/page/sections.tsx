import type { VNode } from "preact";
import { DefinitionsPage } from "./admin/definitions-page.tsx";
import { PolicyList } from "./admin/policy-list.tsx";
import { ShovelList } from "./admin/shovel-list.tsx";
import { UserList, UserPage } from "./admin/user-pages.tsx";
import { VhostList, VhostPage } from "./admin/vhost-pages.tsx";
import { ConnectionList } from "./clients/connection-list.tsx";
import { ConnectionPage } from "./clients/connection-page.tsx";
import { ConsumerList } from "./clients/consumer-list.tsx";
import { ConsumerPage } from "./clients/consumer-page.tsx";
import { ExchangeList } from "./exchanges/exchange-list.tsx";
import { ExchangePage } from "./exchanges/exchange-page.tsx";
import { EventList } from "./nodes/event-list.tsx";
import { NodeList } from "./nodes/node-list.tsx";
import { NodePage } from "./nodes/node-page.tsx";
import { OverviewPage } from "./overview/overview-page.tsx";
import { QueueList } from "./queues/queue-list.tsx";
import { QueuePage } from "./queues/queue-page.tsx";
import type { AccessLevel } from "./state/session.ts";

export interface ConsoleSection {
  /** The first segment of its addresses. */
  readonly path: string;
  readonly title: string;
  /** What it takes, if more than `management`. */
  readonly access?: AccessLevel;
  /** It is listed under Admin, and not in the top bar. */
  readonly isAdmin?: boolean;
  /** Given the other segments, returns the list or the page of the object that they name. */
  readonly page: (...names: (string | undefined)[]) => VNode;
}

export const SECTIONS: readonly ConsoleSection[] = [
  { path: "", title: "Overview", page: () => <OverviewPage /> },
  {
    path: "queues",
    title: "Queues",
    page: (vhost, name) => (vhost && name ? <QueuePage vhost={vhost} name={name} /> : <QueueList />),
  },
  {
    path: "exchanges",
    title: "Exchanges",
    page: (vhost, name) => (vhost && name ? <ExchangePage vhost={vhost} name={name} /> : <ExchangeList />),
  },
  {
    path: "connections",
    title: "Connections",
    page: (name) => (name ? <ConnectionPage name={name} /> : <ConnectionList />),
  },
  {
    path: "consumers",
    title: "Consumers",
    page: (vhost, queue, channel, tag) =>
      vhost && queue && channel && tag ? (
        <ConsumerPage vhost={vhost} queue={queue} channel={channel} tag={tag} />
      ) : (
        <ConsumerList />
      ),
  },
  {
    path: "nodes",
    title: "Nodes",
    access: "monitoring",
    page: (name) => (name ? <NodePage name={name} /> : <NodeList />),
  },
  { path: "events", title: "Events", page: () => <EventList /> },
  { path: "policies", title: "Policies", isAdmin: true, page: () => <PolicyList isOperator={false} /> },
  { path: "operator-policies", title: "Operator policies", isAdmin: true, page: () => <PolicyList isOperator /> },
  { path: "shovels", title: "Shovels", access: "monitoring", isAdmin: true, page: () => <ShovelList /> },
  {
    path: "users",
    title: "Users",
    access: "administrator",
    isAdmin: true,
    page: (name) => (name ? <UserPage name={name} /> : <UserList />),
  },
  {
    path: "vhosts",
    title: "Vhosts",
    access: "administrator",
    isAdmin: true,
    page: (name) => (name ? <VhostPage name={name} /> : <VhostList />),
  },
  {
    path: "definitions",
    title: "Import and export",
    access: "administrator",
    isAdmin: true,
    page: () => <DefinitionsPage />,
  },
];
