// Fields that are about Erlang, or about parts of RabbitMQ that Weir does not have. Typed clients fail without them.

function zeros(...names: string[]): object {
  return Object.fromEntries(names.map((name) => [name, 0]));
}

function zeroStats(...names: string[]): object {
  return { ...zeros(...names), ...Object.fromEntries(names.map((name) => [`${name}_details`, { rate: 0 }])) };
}

export const ERLANG_VERSIONS: object = { erlang_version: "none", erlang_full_version: "none" };

export const ERLANG_PROCESS: object = {
  ...zeroStats("reductions"),
  garbage_collection: zeros("fullsweep_after", "max_heap_size", "min_bin_vheap_size", "min_heap_size", "minor_gcs"),
};

export const ERLANG_QUEUE: object = { ...ERLANG_PROCESS, memory: 0 };

export const ERLANG_NODE: object = {
  ...ERLANG_VERSIONS,
  ...zeroStats("proc_used", "context_switches", "gc_num", "gc_bytes_reclaimed"),
  ...zeroStats("mnesia_ram_tx_count", "mnesia_disk_tx_count", "msg_store_read_count", "msg_store_write_count"),
  ...zeroStats(
    "queue_index_read_count",
    "queue_index_write_count",
    "io_seek_count",
    "io_seek_avg_time",
    "io_reopen_count",
  ),
  run_queue: 0,
  // Alerts divide by it.
  proc_total: 2 ** 20,
  net_ticktime: 60,
};

export const ERLANG_MEMORY: object = {
  ...zeros("connection_readers", "connection_writers", "connection_channels", "connection_other"),
  ...zeros("queue_procs", "quorum_queue_procs", "quorum_queue_dlx_procs", "stream_queue_procs"),
  ...zeros("stream_queue_replica_reader_procs", "stream_queue_coordinator_procs", "plugins", "metadata_store"),
  ...zeros(
    "metrics",
    "mgmt_db",
    "mnesia",
    "quorum_ets",
    "metadata_store_ets",
    "other_ets",
    "msg_index",
    "code",
    "atom",
  ),
  reserved_unallocated: 0,
};
