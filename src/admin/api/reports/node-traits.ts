// The fields of a node that do not change while it runs, and the breakdown of its memory, under RabbitMQ's names.
import { resolve } from "node:path";
import { DIALECT } from "../../../amqp/dialect.ts";
import { EXCHANGE_TYPES } from "../../../catalog/records.ts";
import type { NodeView } from "../../node-view.ts";
import { ERLANG_MEMORY, ERLANG_NODE, ERLANG_VERSIONS } from "./erlang-fields.ts";

export interface MemoryBreakdown {
  readonly total: { readonly rss: number; readonly allocated: number; readonly erlang: number };
  readonly strategy: string;
}

const SHARED_TRAITS = {
  rabbitmq_version: DIALECT.version,
  crypto_lib_version: `OpenSSL ${process.versions.openssl}`,
  rates_mode: "basic",
  exchange_types: EXCHANGE_TYPES.map((name) => ({ name, description: `The ${name} exchange`, enabled: true })),
};

export function overviewTraits({ broker }: NodeView): object {
  const tags = broker.catalog.parameters.get("cluster_tags")?.value;
  return {
    ...SHARED_TRAITS,
    ...ERLANG_VERSIONS,
    // RabbitMQ exports them as a list when there are none.
    cluster_tags: typeof tags === "object" && tags !== null && !Array.isArray(tags) ? tags : {},
    node_tags: {},
    disable_stats: false,
    enable_queue_totals: false,
    is_op_policy_updating_enabled: true,
    statistics_db_event_queue: 0,
  };
}

export function nodeTraits({ context: { settings, version } }: NodeView): object {
  return {
    ...SHARED_TRAITS,
    ...ERLANG_NODE,
    auth_mechanisms: settings.auth_mechanisms.map((name) => ({ name, description: `SASL ${name}`, enabled: true })),
    // Tools read a node's version from `rabbit`, and look for the plugins whose routes they are about to call.
    applications: [
      { name: "rabbit", description: "The RabbitMQ that Weir speaks like", version: DIALECT.version },
      { name: "weir", description: "Weir", version },
    ],
    enabled_plugins: ["rabbitmq_management", "rabbitmq_prometheus"],
    db_dir: resolve(settings.data_dir),
    log_files: ["<stdout>"],
    mem_calculation_strategy: "allocated",
    being_drained: false,
  };
}

/** The heap counts as `other_proc`, and Buffers, which hold the bodies, as `binary`. */
export function memoryBreakdown(): MemoryBreakdown {
  const { rss, heapTotal, heapUsed, external } = process.memoryUsage();
  const allocated = heapTotal + external;
  const parts = {
    ...ERLANG_MEMORY,
    other_proc: heapUsed,
    binary: external,
    allocated_unused: heapTotal - heapUsed,
    other_system: Math.max(0, rss - allocated),
  };
  return { ...parts, strategy: "rss", total: { rss, allocated, erlang: heapUsed + external } };
}

export function inPercent({ total, strategy: _, ...parts }: MemoryBreakdown): object {
  const shares = Object.entries<number>(parts).map(([name, bytes]) => [name, Math.ceil((100 * bytes) / total.rss)]);
  return { ...Object.fromEntries(shares), total: 100 };
}
