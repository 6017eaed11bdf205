// A snapshot is one line of JSON for each object, after those that it refers to. Lines keep the largest catalog clear
// of V8's limit on the length of a string.

import type { FieldTable } from "../amqp/field-table.ts";
import { assert } from "../platform/assert.ts";
import { requireExchange, requireQueue } from "./lookups.ts";
import type { ResourceKind } from "./names.ts";
import {
  type ExchangeRecord,
  type GlobalParameter,
  isQueue,
  type NodeRecord,
  type Permission,
  type Policy,
  type QueueRecord,
  type TopicPermission,
  type UserRecord,
  type VhostRecord,
} from "./records.ts";
import { CatalogState } from "./state.ts";
import { decodeStored, encodeStored } from "./stored-json.ts";

interface BindingLine {
  kind: "binding";
  vhost: string;
  source: string;
  destinationKind: ResourceKind;
  destination: string;
  routingKey: string;
  arguments: FieldTable;
}

type Line =
  | { kind: "counters"; lastQueueId: number; version: number }
  | ({ kind: "node" } & NodeRecord)
  | { kind: "forgotten"; member: string }
  | ({ kind: "user" } & UserRecord)
  | ({ kind: "parameter" } & GlobalParameter)
  | ({ kind: "vhost" } & VhostRecord)
  | ({ kind: "permission" } & Permission)
  | ({ kind: "topic-permission" } & TopicPermission)
  | ({ kind: "policy" } & Policy)
  | ({ kind: "exchange" } & ExchangeRecord)
  | ({ kind: "queue" } & QueueRecord)
  | BindingLine;

const LINE_KINDS: Record<Line["kind"], true> = {
  counters: true,
  node: true,
  forgotten: true,
  user: true,
  parameter: true,
  vhost: true,
  permission: true,
  "topic-permission": true,
  policy: true,
  exchange: true,
  queue: true,
  binding: true,
};

export function encodeSnapshot(state: CatalogState): Buffer {
  return Buffer.concat(Array.from(linesOf(state), (line) => Buffer.from(`${encodeStored(line)}\n`)));
}

export function decodeSnapshot(bytes: Buffer): CatalogState {
  const state = new CatalogState();
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf("\n", start);
    assert(end !== -1, "a snapshot ends with a whole line");
    restoreLine(state, decodeStored<Line>(bytes.toString("utf8", start, end), LINE_KINDS));
    start = end + 1;
  }
  return state;
}

/** Each map's order is kept, so a restored replica goes on exactly as one that applied every command. */
function* linesOf(state: CatalogState): Generator<Line> {
  yield { kind: "counters", lastQueueId: state.lastQueueId, version: state.version };
  for (const node of state.nodes.values()) yield { kind: "node", ...node };
  for (const member of state.forgotten) yield { kind: "forgotten", member };
  for (const user of state.users.values()) yield { kind: "user", ...user };
  for (const parameter of state.parameters.values()) yield { kind: "parameter", ...parameter };
  for (const {
    record,
    permissions,
    topicPermissions,
    policies,
    operatorPolicies,
    exchanges,
  } of state.vhosts.values()) {
    yield { kind: "vhost", ...record };
    for (const permission of permissions.values()) yield { kind: "permission", ...permission };
    for (const permission of topicPermissions.values()) yield { kind: "topic-permission", ...permission };
    for (const policy of [...policies.values(), ...operatorPolicies.values()]) yield { kind: "policy", ...policy };
    for (const exchange of exchanges.values()) yield { kind: "exchange", ...exchange };
  }
  for (const queue of state.queuesById.values()) yield { kind: "queue", ...queue };
  for (const vhost of state.vhosts.values()) {
    for (const binding of vhost.bindings) {
      yield {
        kind: "binding",
        vhost: vhost.name,
        source: binding.source.name,
        destinationKind: isQueue(binding.destination) ? "queue" : "exchange",
        destination: binding.destination.name,
        routingKey: binding.routingKey,
        arguments: binding.arguments,
      };
    }
  }
}

function restoreLine(state: CatalogState, line: Line): void {
  switch (line.kind) {
    case "counters":
      state.lastQueueId = line.lastQueueId;
      state.version = line.version;
      break;
    case "node":
      state.nodes.set(line.member, recordOf(line));
      break;
    case "forgotten":
      state.forgotten.add(line.member);
      break;
    case "user":
      state.users.put(recordOf(line));
      break;
    case "vhost":
      state.addVhost(recordOf(line));
      break;
    case "parameter":
      state.parameters.put(recordOf(line));
      break;
    case "permission":
      state.requireVhost(line.vhost).permissions.put(recordOf(line));
      break;
    case "topic-permission":
      state.requireVhost(line.vhost).topicPermissions.put(recordOf(line));
      break;
    case "policy":
      state.requireVhost(line.vhost).policySet(line.isOperator).put(recordOf(line));
      break;
    case "exchange":
      state.requireVhost(line.vhost).addExchange(recordOf(line));
      break;
    case "queue":
      state.addQueue(recordOf(line));
      break;
    case "binding":
      restoreBinding(state, line);
      break;
  }
}

function restoreBinding(state: CatalogState, line: BindingLine): void {
  const vhost = state.requireVhost(line.vhost);
  const requireDestination = line.destinationKind === "queue" ? requireQueue : requireExchange;
  vhost.addBinding({
    source: requireExchange(vhost, line.source),
    destination: requireDestination(vhost, line.destination),
    routingKey: line.routingKey,
    arguments: line.arguments,
  });
}

function recordOf<Kinded extends Line>({ kind: _, ...record }: Kinded): Omit<Kinded, "kind"> {
  return record;
}
