groups:
  - name: weir
    rules:
      - alert: WeirNodeDown
        expr: up{job="weir"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: WeirNodeCutOff
        expr: weir_lease == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach a majority, and serves nobody"

      - alert: WeirQueuesWithoutLeader
        expr: weir_queues_without_leader > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reaches no leader for some queues"

      - alert: WeirMemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is short of memory, and all publishers are blocked"

      - alert: WeirDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is short of disk space, and all publishers are blocked"

      - alert: WeirConnectionsRefused
        expr: rabbitmq_alarms_file_descriptor_limit == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has all the connections that it may"

      - alert: WeirPeerUnreachable
        expr: erlang_vm_dist_node_state != 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no link to {{ $labels.peer }}"

      - alert: WeirDiskFillsUp
        expr: predict_linear(rabbitmq_disk_space_available_bytes[1h], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this pace {{ $labels.instance }} has a disk alarm within four hours"

      - alert: WeirSlowDisk
        expr: rate(weir_log_sync_seconds_sum[5m]) / rate(weir_log_sync_seconds_count[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Syncs on {{ $labels.instance }} take more than 100 ms on average"

      - alert: WeirPublishersHeld
        expr: rate(weir_gate_held_seconds_total{party=~"connection|link", gate!~".*_alarm|lease"}[5m]) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The gate {{ $labels.gate }} keeps holding publishers on {{ $labels.instance }}; weir flow says why"

      # The nodes judge these four by their own history, so bursts and trickles do not make them flap.
      - alert: WeirQueueHasNoConsumers
        expr: weir_finding_info{cause="no_consumers"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Queue {{ $labels.queue }} in vhost {{ $labels.vhost }} grows, and has no consumers"

      - alert: WeirConsumerHoards
        expr: weir_finding_info{cause="consumer_hoards"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.client }} hoards the messages of queue {{ $labels.queue }} in vhost {{ $labels.vhost }}"

      - alert: WeirConsumerStuck
        expr: weir_finding_info{cause="consumer_stuck"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.client }} holds messages of queue {{ $labels.queue }} in vhost {{ $labels.vhost }}, and does not acknowledge"

      - alert: WeirConsumerLeaks
        expr: weir_finding_info{cause="consumer_leaks"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.client }} leaves some messages of queue {{ $labels.queue }} in vhost {{ $labels.vhost }} unacknowledged"

      # By queue, since a client without a connection_name has a new address each time that it comes back.
      - alert: WeirRequeueLoop
        expr: max by (vhost, queue) (weir_finding_info{cause="requeue_loop"})
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "A message of queue {{ $labels.queue }} in vhost {{ $labels.vhost }} is requeued again and again; weir flow says by whom"

      - alert: WeirCertificateExpires
        expr: weir_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: "A certificate in {{ $labels.setting }} of {{ $labels.instance }} has less than 14 days left; renew it and send SIGHUP"

      - alert: WeirCertificateAboutToExpire
        expr: weir_certificate_expiry_timestamp_seconds - time() < 2 * 86400
        labels: { severity: critical }
        annotations:
          summary: "A certificate in {{ $labels.setting }} of {{ $labels.instance }} has less than 2 days left, or has expired"
