# Run with: promtool test rules alerts.test.yml
# Each case has one series that must alert, and others that must not.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="weir",instance="n1"}', values: 0x30 }
      - { series: 'up{job="weir",instance="n2"}', values: 1x30 }
    alert_rule_test:
      - alertname: WeirNodeDown
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, job: weir, severity: critical }
            exp_annotations: { summary: "n1 does not answer" }

  - interval: 1m
    input_series:
      - { series: 'weir_lease{instance="n1"}', values: 0x30 }
      - { series: 'weir_lease{instance="n2"}', values: 1x30 }
    alert_rule_test:
      - alertname: WeirNodeCutOff
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: critical }
            exp_annotations: { summary: "n1 cannot reach a majority, and serves nobody" }

  - interval: 1m
    input_series:
      - { series: 'weir_queues_without_leader{instance="n1"}', values: 3x30 }
      - { series: 'weir_queues_without_leader{instance="n2"}', values: 0x28 3 0 }
    alert_rule_test:
      - alertname: WeirQueuesWithoutLeader
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: critical }
            exp_annotations: { summary: "n1 reaches no leader for some queues" }

  - interval: 1m
    input_series:
      - { series: 'rabbitmq_alarms_memory_used_watermark{instance="n1"}', values: 1x30 }
      - { series: 'rabbitmq_alarms_memory_used_watermark{instance="n2"}', values: 0x30 }
    alert_rule_test:
      - alertname: WeirMemoryAlarm
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: critical }
            exp_annotations: { summary: "n1 is short of memory, and all publishers are blocked" }

  - interval: 1m
    input_series:
      - { series: 'rabbitmq_alarms_free_disk_space_watermark{instance="n1"}', values: 1x30 }
      - { series: 'rabbitmq_alarms_free_disk_space_watermark{instance="n2"}', values: 0x30 }
    alert_rule_test:
      - alertname: WeirDiskAlarm
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: critical }
            exp_annotations: { summary: "n1 is short of disk space, and all publishers are blocked" }

  - interval: 1m
    input_series:
      - { series: 'rabbitmq_alarms_file_descriptor_limit{instance="n1"}', values: 1x30 }
      - { series: 'rabbitmq_alarms_file_descriptor_limit{instance="n2"}', values: 0x30 }
    alert_rule_test:
      - alertname: WeirConnectionsRefused
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: critical }
            exp_annotations: { summary: "n1 has all the connections that it may" }

  - interval: 1m
    input_series:
      - { series: 'erlang_vm_dist_node_state{instance="n1",peer="n3"}', values: 1x30 }
      - { series: 'erlang_vm_dist_node_state{instance="n1",peer="n2"}', values: 3x30 }
    alert_rule_test:
      - alertname: WeirPeerUnreachable
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, peer: n3, severity: warning }
            exp_annotations: { summary: "n1 has no link to n3" }

  - interval: 1m
    input_series:
      - { series: 'rabbitmq_disk_space_available_bytes{instance="n1"}', values: 10000-50x30 }
      - { series: 'rabbitmq_disk_space_available_bytes{instance="n2"}', values: 10000-5x30 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{instance="n1"}', values: 50x30 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{instance="n2"}', values: 50x30 }
    alert_rule_test:
      - alertname: WeirDiskFillsUp
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: warning }
            exp_annotations: { summary: "At this pace n1 has a disk alarm within four hours" }

  - interval: 1m
    input_series:
      - { series: 'weir_log_sync_seconds_sum{instance="n1"}', values: 0+50x30 }
      - { series: 'weir_log_sync_seconds_count{instance="n1"}', values: 0+200x30 }
      - { series: 'weir_log_sync_seconds_sum{instance="n2"}', values: 0+50x30 }
      - { series: 'weir_log_sync_seconds_count{instance="n2"}', values: 0+20000x30 }
    alert_rule_test:
      - alertname: WeirSlowDisk
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, severity: warning }
            exp_annotations: { summary: "Syncs on n1 take more than 100 ms on average" }

  - interval: 1m
    input_series:
      - { series: 'weir_gate_held_seconds_total{instance="n1",party="connection",gate="budget"}', values: 0+120x30 }
      - { series: 'weir_gate_held_seconds_total{instance="n1",party="connection",gate="credit"}', values: 0+5x30 }
      - { series: 'weir_gate_held_seconds_total{instance="n1",party="connection",gate="disk_alarm"}', values: 0+120x30 }
      - { series: 'weir_gate_held_seconds_total{instance="n1",party="link",gate="soft_limit"}', values: 0+60x30 }
    alert_rule_test:
      - alertname: WeirPublishersHeld
        eval_time: 29m
        exp_alerts:
          - exp_labels: { instance: n1, party: connection, gate: budget, severity: warning }
            exp_annotations: { summary: "The gate budget keeps holding publishers on n1; weir flow says why" }
          - exp_labels: { instance: n1, party: link, gate: soft_limit, severity: warning }
            exp_annotations: { summary: "The gate soft_limit keeps holding publishers on n1; weir flow says why" }

  # A finding that lasts alerts until it ends, and one that passes does not.
  - interval: 1m
    input_series:
      - { series: 'weir_finding_info{cause="no_consumers",vhost="shop",queue="orders"}', values: 1x10 stale }
      - { series: 'weir_finding_info{cause="no_consumers",vhost="shop",queue="deploying"}', values: _x7 1x2 stale }
      - { series: 'weir_finding_info{cause="consumer_hoards",vhost="shop",queue="mail",client="greedy"}', values: 1x10 }
      - { series: 'weir_finding_info{cause="consumer_stuck",vhost="shop",queue="jobs",client="hung"}', values: 1x10 }
      - { series: 'weir_finding_info{cause="consumer_stuck",vhost="shop",queue="jobs",client="slow"}', values: _x7 1x2 }
      - { series: 'weir_finding_info{cause="consumer_leaks",vhost="shop",queue="jobs",client="leaky"}', values: 1x10 }
      - {
          series: 'weir_finding_info{cause="requeue_loop",vhost="shop",queue="pay",client="10.0.0.7:1"}',
          values: _x8 1 stale,
        }
      - {
          series: 'weir_finding_info{cause="requeue_loop",vhost="shop",queue="pay",client="10.0.0.7:2"}',
          values: _x9 1 stale,
        }
    alert_rule_test:
      - alertname: WeirQueueHasNoConsumers
        eval_time: 9m
        exp_alerts:
          - exp_labels: { cause: no_consumers, vhost: shop, queue: orders, severity: warning }
            exp_annotations: { summary: "Queue orders in vhost shop grows, and has no consumers" }
      - alertname: WeirQueueHasNoConsumers
        eval_time: 12m
      - alertname: WeirConsumerHoards
        eval_time: 9m
        exp_alerts:
          - exp_labels: { cause: consumer_hoards, vhost: shop, queue: mail, client: greedy, severity: warning }
            exp_annotations: { summary: "greedy hoards the messages of queue mail in vhost shop" }
      - alertname: WeirConsumerStuck
        eval_time: 9m
        exp_alerts:
          - exp_labels: { cause: consumer_stuck, vhost: shop, queue: jobs, client: hung, severity: warning }
            exp_annotations: { summary: "hung holds messages of queue jobs in vhost shop, and does not acknowledge" }
      - alertname: WeirConsumerLeaks
        eval_time: 9m
        exp_alerts:
          - exp_labels: { cause: consumer_leaks, vhost: shop, queue: jobs, client: leaky, severity: warning }
            exp_annotations: { summary: "leaky leaves some messages of queue jobs in vhost shop unacknowledged" }
      - alertname: WeirRequeueLoop
        eval_time: 9m
        exp_alerts:
          - exp_labels: { vhost: shop, queue: pay, severity: warning }
            exp_annotations:
              summary: "A message of queue pay in vhost shop is requeued again and again; weir flow says by whom"

  # Time starts at 0. The certificates end after 1, 13 and 15 days, and the first is renewed in the tenth minute.
  - interval: 1m
    input_series:
      - {
          series: 'weir_certificate_expiry_timestamp_seconds{instance="n1",setting="ssl_options.certfile"}',
          values: 86400x9 7776000x9,
        }
      - {
          series: 'weir_certificate_expiry_timestamp_seconds{instance="n2",setting="ssl_options.certfile"}',
          values: 1123200x19,
        }
      - {
          series: 'weir_certificate_expiry_timestamp_seconds{instance="n3",setting="ssl_options.certfile"}',
          values: 1296000x19,
        }
    alert_rule_test:
      - alertname: WeirCertificateAboutToExpire
        eval_time: 5m
        exp_alerts:
          - exp_labels: { instance: n1, setting: ssl_options.certfile, severity: critical }
            exp_annotations:
              summary: "A certificate in ssl_options.certfile of n1 has less than 2 days left, or has expired"
      - alertname: WeirCertificateAboutToExpire
        eval_time: 15m
      - alertname: WeirCertificateExpires
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: n2, setting: ssl_options.certfile, severity: warning }
            exp_annotations:
              summary: "A certificate in ssl_options.certfile of n2 has less than 14 days left; renew it and send SIGHUP"
