// Turns RabbitMQ's `cluster_formation` into Weir's `peers`, `node_name` and `cluster_secret`. Passing it over would
// start unrelated brokers behind one address, so what cannot be turned stops the start.
import { OperatorError } from "../../platform/operator-error.ts";
import type { SettingAssignment } from "../assignment.ts";
import { integer, MAX_NODES } from "../values.ts";

const BACKEND = "cluster_formation.peer_discovery_backend";
const LISTED_NODE = "cluster_formation.classic_config.nodes.";
const SIZE_HINT = "cluster_formation.target_cluster_size_hint";
const FIRST_ORDINAL = "cluster_formation.k8s.ordinal_start";
const SEED_NODE = "cluster_formation.k8s.seed_node";
const DEFAULT_PEER_PORT = 25_672;
const POD_NODE_NAME = /^(?<before>[^@]+@[^.]*-)\d+(?<after>\..*)?$/;

export interface Formation {
  readonly assignments: readonly SettingAssignment[];
  /** The keys and variables that were obeyed. */
  readonly usedKeys: ReadonlySet<string>;
}

/** `given` has the assignment that counts for each key. If it has `peers`, those are used and nothing is derived. */
export function formCluster(given: ReadonlyMap<string, SettingAssignment>, hostname: string): Formation {
  const keys = new FormationKeys(given);
  const nodes = given.has("peers") ? undefined : discoverNodes(keys);
  return { assignments: nodes ? clusterOf(nodes, keys, hostname) : [], usedKeys: keys.used };
}

/** Notes which keys were read, so that the rest can be reported as ignored. */
class FormationKeys {
  readonly used = new Set<string>();
  readonly #given: ReadonlyMap<string, SettingAssignment>;

  constructor(given: ReadonlyMap<string, SettingAssignment>) {
    this.#given = given;
  }

  get(key: string): SettingAssignment | undefined {
    this.used.add(key);
    const assignment = this.#given.get(key);
    return assignment && { ...assignment, value: assignment.value.trim() };
  }

  under(prefix: string): SettingAssignment[] {
    return [...this.#given.keys()].filter((key) => key.startsWith(prefix)).flatMap((key) => this.get(key) ?? []);
  }

  integer(key: string, max: number): number | undefined {
    const assignment = this.get(key);
    if (!assignment) return undefined;
    const { data, error } = integer(0, max).safeParse(assignment.value);
    if (error) throw new OperatorError(`${assignment.origin}: ${key} must be ${error.issues[0]?.message}`);
    return data;
  }
}

/** Names such as `rabbit@host`, and the line that asks for them. */
interface ListedNodes {
  readonly names: readonly string[];
  readonly origin: string;
}

/** Returns undefined for a node that is to run alone. */
function discoverNodes(keys: FormationKeys): ListedNodes | undefined {
  const backend = keys.get(BACKEND);
  if (!backend || /^(classic|config|(rabbit_peer_discovery_)?classic_config)$/.test(backend.value)) {
    return listedNodes(keys);
  }
  if (/^(k8s|kubernetes|rabbit_peer_discovery_k8s)$/.test(backend.value)) return statefulSetNodes(keys, backend);
  throw cannotForm(backend.origin, `Weir does not discover nodes by ${JSON.stringify(backend.value)}`);
}

function listedNodes(keys: FormationKeys): ListedNodes | undefined {
  const listed = keys.under(LISTED_NODE);
  const names = [...new Set(listed.map(({ value }) => value))];
  const malformed = listed.find(({ value }) => !/^[\w.-]+@[\w.-]+$/.test(value));
  if (malformed) throw new OperatorError(`${malformed.origin}: ${malformed.key} must be a name such as rabbit@host`);
  const hint = keys.get(SIZE_HINT);
  if (hint && (keys.integer(SIZE_HINT, MAX_NODES) ?? 0) > Math.max(1, names.length)) {
    throw cannotForm(hint.origin, `it expects ${hint.value} nodes and lists ${names.length}`);
  }
  return listed[0] && { names, origin: listed[0].origin };
}

/** The pods of a StatefulSet differ only in their ordinals, so one name and the count give all. */
function statefulSetNodes(keys: FormationKeys, { origin }: SettingAssignment): ListedNodes | undefined {
  const count = keys.integer(SIZE_HINT, MAX_NODES);
  if (keys.get(SEED_NODE)) throw cannotForm(origin, `${SEED_NODE} names only one of the nodes`);
  if (!count) throw cannotForm(origin, `${SIZE_HINT} does not say how many pods there are`);
  const { before, after = "" } = POD_NODE_NAME.exec(keys.get("RABBITMQ_NODENAME")?.value ?? "")?.groups ?? {};
  if (!before) throw cannotForm(origin, "RABBITMQ_NODENAME is not the name of a pod, such as rabbit@mq-0.mq-nodes");
  const first = keys.integer(FIRST_ORDINAL, 1_000_000) ?? 0;
  return { names: Array.from({ length: count }, (_, i) => `${before}${first + i}${after}`), origin };
}

function clusterOf(nodes: ListedNodes, keys: FormationKeys, hostname: string): SettingAssignment[] {
  const { names, origin } = nodes;
  if (names.length > MAX_NODES) throw new OperatorError(`${origin}: a cluster has at most ${MAX_NODES} nodes`);
  if (new Set(names.map(hostOf)).size < names.length) throw cannotForm(origin, "two of its nodes share a host");
  const ownName = findOwnName(nodes, keys, hostname);
  if (names.length === 1) return [];
  const secret = keys.get("cluster_secret") ?? keys.get("RABBITMQ_ERLANG_COOKIE");
  if (!secret) {
    throw new OperatorError(
      `${origin}: cluster_formation needs the secret that the nodes share, in WEIR_CLUSTER_SECRET`,
    );
  }
  const port =
    keys.integer("distribution.listener.port_range.min", 65_535) ??
    keys.integer("RABBITMQ_DIST_PORT", 65_535) ??
    DEFAULT_PEER_PORT;
  return [
    { key: "peers", value: names.map((name) => `${name}=${hostOf(name)}:${port}`).join(), origin },
    { key: "node_name", value: ownName, origin },
    { ...secret, key: "cluster_secret" },
  ];
}

/** As in RabbitMQ, a name without a host, or no name at all, is completed by the name of the machine. */
function findOwnName({ names, origin }: ListedNodes, keys: FormationKeys, hostname: string): string {
  const wanted = (keys.get("node_name") ?? keys.get("RABBITMQ_NODENAME"))?.value;
  const firstLabel = (host: string): string | undefined => host.toLowerCase().split(".")[0];
  const isHere = (name: string): boolean => [firstLabel(hostname), "localhost"].includes(firstLabel(hostOf(name)));
  const [own, another] = names.filter((name) =>
    wanted?.includes("@") ? name === wanted : isHere(name) && (!wanted || name.startsWith(`${wanted}@`)),
  );
  if (own && !another) return own;
  const choice = names.join(", ");
  throw new OperatorError(`${origin}: say in RABBITMQ_NODENAME or --node-name which of ${choice} this node is`);
}

function hostOf(nodeName: string): string {
  return nodeName.slice(nodeName.indexOf("@") + 1);
}

function cannotForm(origin: string, reason: string): OperatorError {
  return new OperatorError(
    `${origin}: cannot found a cluster from cluster_formation, since ${reason}; list the nodes in --peers`,
  );
}
