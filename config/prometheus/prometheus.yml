# Scrapes every node of a cluster. Put your nodes in place of the target.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: weir
    static_configs: &nodes
      - targets: ["127.0.0.1:15692"]

  # About ten series for each queue. Drop a family, or add `vhost`, if that is too many.
  - job_name: weir-queues
    metrics_path: /metrics/detailed
    params:
      family: [queue_coarse_metrics, queue_consumer_count, ra_metrics]
    static_configs: *nodes
