import { AmqpError } from "../amqp/errors.ts";
import type { FieldTable } from "../amqp/field-table.ts";
import type { Command, Declaration } from "./commands.ts";
import { atClusterLevel, clusterLevelOf } from "./features/levels.ts";
import { checkName } from "./names.ts";
import { type CommandOutcome, type CommandPlan, DONE } from "./outcome.ts";
import { planBatch } from "./plans/batch.ts";
import { planBind, planUnbind } from "./plans/bindings.ts";
import { planDeclareExchange, planDeleteExchange } from "./plans/exchanges.ts";
import { planNodeStarted } from "./plans/node-started.ts";
import { planForgetNode, planFound, planMoveQueue, planPutNode, planQueueMoved } from "./plans/nodes.ts";
import { planDeletePolicy, planPutPolicy } from "./plans/policies.ts";
import { planDeclareQueue, planDeleteQueue } from "./plans/queues.ts";
import { planDeleteShovel, planPutShovel, planStartShovel } from "./plans/shovels.ts";
import {
  planDeletePermission,
  planDeleteUser,
  planPutPermission,
  planPutTopicPermission,
  planPutUser,
  planSetUserLimit,
  planUpdateUser,
} from "./plans/users.ts";
import { planAddVhost, planDeleteVhost, planSetVhostLimit, planUpdateVhost } from "./plans/vhosts.ts";
import { mergeDefinitions, mergeIntoArguments } from "./policies/keys.ts";
import type { UnappliedPolicy } from "./policies/policy-set.ts";
import type {
  BindingDestination,
  GlobalParameter,
  NodeRecord,
  PolicyDefinition,
  QueueRecord,
  ShovelRecord,
  UserRecord,
} from "./records.ts";
import { decodeSnapshot, SnapshotWriter } from "./snapshot.ts";
import type { ReadonlyRecordMap } from "./state/record-map.ts";
import { CatalogState } from "./state.ts";
import type { Vhost } from "./topology.ts";

export interface AppliedPolicies {
  readonly policy: string | undefined;
  readonly operatorPolicy: string | undefined;
  /** The policy's and the operator policy's definitions, merged. */
  readonly definition: PolicyDefinition;
}

export interface Draft {
  apply(command: Declaration): CommandOutcome;
}

/**
 * The cluster's vhosts, users, policies and topology, as a state machine: the same commands in the same order
 * give the same outcomes and the same snapshot on every node.
 */
export class Catalog {
  #state = new CatalogState();
  readonly #snapshots = new SnapshotWriter();

  static restore(snapshot: Buffer): Catalog {
    const catalog = new Catalog();
    catalog.#state = decodeSnapshot(snapshot);
    catalog.#snapshots.noteQueues(catalog.queues());
    return catalog;
  }

  /** Grows with every change, and survives a snapshot. What is derived from the catalog is valid while it is the same. */
  get version(): number {
    return this.#state.version;
  }

  get lastQueueId(): number {
    return this.#state.lastQueueId;
  }

  /** By member id. There is none until the cluster is founded. */
  get nodes(): ReadonlyMap<string, NodeRecord> {
    return this.#state.nodes;
  }

  /** The lowest feature level among the nodes. */
  get featureLevel(): number {
    return clusterLevelOf(this.#state.nodes);
  }

  get forgotten(): ReadonlySet<string> {
    return this.#state.forgotten;
  }

  get parameters(): ReadonlyRecordMap<GlobalParameter> {
    return this.#state.parameters;
  }

  vhosts(): IterableIterator<Vhost> {
    return this.#state.vhosts.values();
  }

  users(): IterableIterator<UserRecord> {
    return this.#state.users.values();
  }

  get shovelCount(): number {
    return this.#state.quota.countOf("shovel");
  }

  *shovels(): Generator<ShovelRecord> {
    for (const vhost of this.vhosts()) yield* vhost.shovels.values();
  }

  vhost(name: string): Vhost | undefined {
    return this.#state.vhosts.get(name);
  }

  user(name: string): UserRecord | undefined {
    return this.#state.users.get(name);
  }

  queueById(id: number): QueueRecord | undefined {
    return this.#state.queuesById.get(id);
  }

  /** The queues of all vhosts, by rising id. */
  queues(): IterableIterator<QueueRecord> {
    return this.#state.queuesById.values();
  }

  policiesOf(resource: BindingDestination): AppliedPolicies {
    const vhost = this.vhost(resource.vhost);
    const [policy, operatorPolicy] = [vhost?.policies.of(resource), vhost?.operatorPolicies.of(resource)];
    const definition = mergeDefinitions(policy?.definition, operatorPolicy?.definition);
    return { policy: policy?.name, operatorPolicy: operatorPolicy?.name, definition };
  }

  /** The policies, and then the operator policies, whose pattern matches the queue but which it does not get. */
  unappliedPoliciesOf(queue: QueueRecord): UnappliedPolicy[] {
    const vhost = this.vhost(queue.vhost);
    return vhost ? [...vhost.policies.unappliedTo(queue), ...vhost.operatorPolicies.unappliedTo(queue)] : [];
  }

  /** The queue's arguments with its policies merged in, under their `x-` names. */
  argumentsOf(queue: QueueRecord): FieldTable {
    const { policy, operatorPolicy, definition } = this.policiesOf(queue);
    const known = atClusterLevel(this.nodes, queue);
    return (policy ?? operatorPolicy) ? mergeIntoArguments(known, definition) : known.arguments;
  }

  apply(command: Command): CommandOutcome {
    const plan = this.#plan(command);
    if (typeof plan !== "function") return plan;
    this.#state.version++;
    const outcome = plan();
    this.#snapshots.noteQueues([...outcome.createdQueues, ...(outcome.movedQueues ?? [])]);
    this.#state.sweeper.sweep();
    const dropped = this.#state.droppedHoldingQueues.splice(0);
    if (dropped.length === 0) return outcome;
    const movedQueues = outcome.movedQueues?.filter((queue) => !dropped.includes(queue));
    return { ...outcome, movedQueues, deletedQueues: [...new Set([...outcome.deletedQueues, ...dropped])] };
  }

  /** Returns the outcome if the command would change nothing, so that it need not be logged, and else undefined. */
  preview(command: Command): CommandOutcome | undefined {
    const plan = this.#plan(command);
    return typeof plan === "function" ? undefined : plan;
  }

  /** For trying out declarations that build on one another. This catalog does not change. */
  draft(): Draft {
    const draft = new Catalog();
    draft.#state = new CatalogState(this.#state);
    return draft;
  }

  snapshot(): Buffer {
    return this.#snapshots.write(this.#state);
  }

  #plan(command: Command): CommandPlan {
    try {
      return planCommand(this.#state, command);
    } catch (error) {
      if (error instanceof AmqpError) return { ...DONE, refusal: error };
      throw error;
    }
  }
}

function planCommand(state: CatalogState, command: Command): CommandPlan {
  switch (command.kind) {
    case "add-vhost":
      return planAddVhost(state, command);
    case "put-user":
      return planPutUser(state, command);
    case "update-user":
      return planUpdateUser(state, command);
    case "set-user-limit":
      return planSetUserLimit(state, command);
    case "set-vhost-limit":
      return planSetVhostLimit(state, command);
    case "update-vhost":
      return planUpdateVhost(state, command);
    case "delete-vhost":
      return planDeleteVhost(state, command);
    case "delete-user":
      return planDeleteUser(state, command);
    case "put-permission":
      return planPutPermission(state, command);
    case "put-topic-permission":
      return planPutTopicPermission(state, command);
    case "put-policy":
      return planPutPolicy(state, command);
    case "delete-policy":
      return planDeletePolicy(state, command);
    case "delete-permission":
    case "delete-topic-permission":
      return planDeletePermission(state, command);
    case "put-parameter":
      checkName("parameter", command.name);
      return state.parameters.planPut({ name: command.name, value: command.value }, DONE);
    case "delete-parameter":
      return state.parameters.planDelete(command.name, DONE);
    case "put-shovel":
      return planPutShovel(state, command);
    case "start-shovel":
      return planStartShovel(state, command);
    case "delete-shovel":
      return planDeleteShovel(state, command);
    case "batch":
      return planBatch(state, command, planCommand);
    case "declare-exchange":
      return planDeclareExchange(state, command);
    case "delete-exchange":
      return planDeleteExchange(state, command);
    case "declare-queue":
      return planDeclareQueue(state, command);
    case "delete-queue":
      return planDeleteQueue(state, command);
    case "bind":
      return planBind(state, command);
    case "unbind":
      return planUnbind(state, command);
    case "node-started":
      return planNodeStarted(state, command);
    case "found":
      return planFound(state, command);
    case "put-node":
      return planPutNode(state, command);
    case "forget-node":
      return planForgetNode(state, command);
    case "move-queue":
      return planMoveQueue(state, command);
    case "queue-moved":
      return planQueueMoved(state, command);
  }
}
