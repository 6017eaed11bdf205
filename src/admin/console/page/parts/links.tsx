// Each kind of object is linked to in one way. Where the user may not open its page, only its name is shown.
import type { VNode } from "preact";
import type { ApiConsumer } from "../api/shapes.ts";
import { href } from "../state/address.ts";
import { session, useAccess } from "../state/session.ts";
import { useStore } from "../state/store.ts";
import { Name } from "./text.tsx";

interface InVhost {
  readonly vhost: string;
  readonly name: string;
}

function Link({ to, name }: { to: string | false; name: string }): VNode {
  const text = <Name of={name} />;
  return to ? <a href={to}>{text}</a> : text;
}

/** The default exchange has no name. Paths and permissions call it this. */
export function exchangeAlias(name: string): string {
  return name || "amq.default";
}

export function QueueLink({ vhost, name }: InVhost): VNode {
  return <Link to={href(["queues", vhost, name])} name={name} />;
}

export function ExchangeLink({ vhost, name }: InVhost): VNode {
  return <Link to={href(["exchanges", vhost, exchangeAlias(name)])} name={exchangeAlias(name)} />;
}

export function PolicyLink({ vhost, name, isOperator }: InVhost & { isOperator?: boolean }): VNode {
  return <Link to={href([isOperator ? "operator-policies" : "policies"], { vhost, filter: name })} name={name} />;
}

export function ConnectionLink({ name, label, user }: { name: string; label?: string; user: string }): VNode {
  const isOwn = useStore(session)?.user === user;
  return <Link to={(useAccess("monitoring") || isOwn) && href(["connections", name])} name={label || name} />;
}

export function ConsumerLink({ of: { queue, channel_details, consumer_tag } }: { of: ApiConsumer }): VNode {
  const to = href(["consumers", queue.vhost, queue.name, channel_details.name, consumer_tag]);
  return <Link to={to} name={consumer_tag} />;
}

export function NodeLink({ name }: { name: string }): VNode {
  return <Link to={useAccess("monitoring") && href(["nodes", name])} name={name} />;
}

export function UserLink({ name }: { name: string }): VNode {
  return <Link to={useAccess("administrator") && href(["users", name])} name={name} />;
}

export function VhostLink({ name }: { name: string }): VNode {
  return <Link to={useAccess("administrator") && href(["vhosts", name])} name={name} />;
}
