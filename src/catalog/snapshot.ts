// A snapshot is one line of JSON for each object or page of bindings, after the lines that it refers to. Lines keep
// the largest catalog clear of V8's limit on the length of a string.

import type { FieldTable } from "../amqp/field-table.ts";
import { assert } from "../platform/assert.ts";
import type { BindingRow } from "./bindings/held-binding.ts";
import { requireExchange, requireQueue } from "./lookups.ts";
import type { ResourceKind } from "./names.ts";
import type {
  ExchangeRecord,
  GlobalParameter,
  NodeRecord,
  Permission,
  Policy,
  QueueRecord,
  ShovelRecord,
  TopicPermission,
  UserRecord,
  VhostRecord,
} from "./records.ts";
import { CatalogState } from "./state.ts";
import { decodeArguments, decodeStored, encodeStored } from "./stored-json.ts";

/** 0.1.0 wrote a line for each binding. */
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
  | ({ kind: "shovel" } & ShovelRecord)
  | ({ kind: "exchange" } & ExchangeRecord)
  | ({ kind: "queue" } & QueueRecord)
  | { kind: "bindings"; vhost: string; rows: BindingRow[] }
  | BindingLine;

const PART_LENGTH = 64 * 1024;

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
  shovel: true,
  exchange: true,
  queue: true,
  bindings: true,
  binding: true,
};

/** A snapshot is taken in one turn of the event loop. To keep that short, each record's line is cached between snapshots. */
export class SnapshotWriter {
  readonly #lines = new WeakMap<object, string>();

  /** Encodes queues that are new or have changed. Only queue records change in place; any other is replaced. */
  noteQueues(queues: Iterable<QueueRecord>): void {
    for (const queue of queues) this.#encode("queue", queue);
  }

  write(state: CatalogState): Buffer {
    const parts: Buffer[] = [];
    let text = "";
    for (const [kind, record] of recordsOf(state)) {
      text += this.#lines.get(record) ?? this.#encode(kind, record);
      if (text.length < PART_LENGTH) continue;
      parts.push(Buffer.from(text));
      text = "";
    }
    parts.push(Buffer.from(text));
    for (const { name, bindings } of state.vhosts.values()) {
      for (const page of bindings.pages) parts.push(page.line(name));
    }
    return Buffer.concat(parts);
  }

  #encode(kind: Line["kind"], record: object): string {
    const line = `${encodeStored({ kind, ...record })}\n`;
    this.#lines.set(record, line);
    return line;
  }
}

export function encodeSnapshot(state: CatalogState): Buffer {
  return new SnapshotWriter().write(state);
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
function* recordsOf(state: CatalogState): Generator<[Line["kind"], object]> {
  yield ["counters", { lastQueueId: state.lastQueueId, version: state.version }];
  for (const node of state.nodes.values()) yield ["node", node];
  for (const member of state.forgotten) yield ["forgotten", { member }];
  for (const user of state.users.values()) yield ["user", user];
  for (const parameter of state.parameters.values()) yield ["parameter", parameter];
  for (const {
    record,
    permissions,
    topicPermissions,
    policies,
    operatorPolicies,
    shovels,
    exchanges,
  } of state.vhosts.values()) {
    yield ["vhost", record];
    for (const permission of permissions.values()) yield ["permission", permission];
    for (const permission of topicPermissions.values()) yield ["topic-permission", permission];
    for (const policy of [...policies.values(), ...operatorPolicies.values()]) yield ["policy", policy];
    for (const shovel of shovels.values()) yield ["shovel", shovel];
    for (const exchange of exchanges.values()) yield ["exchange", exchange];
  }
  for (const queue of state.queuesById.values()) yield ["queue", queue];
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
    case "shovel":
      state.requireVhost(line.vhost).shovels.put(recordOf(line));
      break;
    case "exchange":
      state.requireVhost(line.vhost).addExchange(recordOf(line));
      break;
    case "queue":
      state.addQueue(recordOf(line));
      break;
    case "bindings":
      restorePage(state, line.vhost, line.rows);
      break;
    case "binding":
      restoreBinding(state, line);
      break;
  }
}

function restorePage(state: CatalogState, name: string, rows: readonly BindingRow[]): void {
  const vhost = state.requireVhost(name);
  for (const [at, [source, target, routingKey, table]] of rows.entries()) {
    const destination = typeof target === "number" ? state.queuesById.get(target) : vhost.exchanges.get(target);
    assert(destination, "a snapshot has the destinations of its bindings");
    const binding = {
      source: requireExchange(vhost, source),
      destination,
      routingKey,
      arguments: decodeArguments(table),
    };
    vhost.bindings.add(binding, at === 0);
  }
}

function restoreBinding(state: CatalogState, line: BindingLine): void {
  const vhost = state.requireVhost(line.vhost);
  const requireDestination = line.destinationKind === "queue" ? requireQueue : requireExchange;
  vhost.bindings.add({
    source: requireExchange(vhost, line.source),
    destination: requireDestination(vhost, line.destination),
    routingKey: line.routingKey,
    arguments: line.arguments,
  });
}

function recordOf<Kinded extends Line>({ kind: _, ...record }: Kinded): Omit<Kinded, "kind"> {
  return record;
}
