import { loadedCertificates } from "../../admin/certificates.ts";
import { listenersOf } from "../../admin/listeners.ts";
import type { Node } from "../../daemon/node.ts";
import { type LocalStatus, serveStatus } from "./status-socket.ts";

/** Lets the health checks in this container ask the node. Rejects if another node there has that name. */
export function serveChecks(node: Node): Promise<void> {
  return serveStatus(() => statusOf(node));
}

function statusOf(node: Node): LocalStatus {
  const { settings, version, alarms } = node.context;
  const names = new Set([settings.node_name, ...node.broker.groups.admission.nodes.map(({ name }) => name)]);
  return {
    name: settings.node_name,
    version,
    isServing: node.listener.isServing,
    nodes: [...names].map((name) => ({ name, alarms: alarms.raisedOn(name) })),
    listeners: listenersOf(node),
    certificates: loadedCertificates(node),
  };
}
