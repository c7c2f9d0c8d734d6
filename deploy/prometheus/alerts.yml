groups:
  - name: cowatch
    rules:
      - alert: CowatchDown
        expr: absent(cowatch_shards > 0)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker holds a shard, so no list changes and no takedown takes effect.

      - alert: CowatchWorkerNotReady
        expr: cowatch_ready == 0 or up{job="cowatch"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer requests, or has stopped learning. Its log and /readyz say why."

      - alert: CowatchFallingBehind
        expr: cowatch_lag_events > 100000 and deriv(cowatch_lag_events[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a backlog that does not shrink. Look for an open transaction in its log, or add shards."

      - alert: CowatchListsStale
        expr: histogram_quantile(0.99, rate(cowatch_freshness_seconds_bucket[5m])) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Events take over 30 s to reach the lists of {{ $labels.instance }}."

      - alert: CowatchNoEvents
        expr: sum(rate(cowatch_events_total[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No event was accepted for half an hour. Check the producers and the rejected topic.

      - alert: CowatchRejectingEvents
        expr: sum(rate(cowatch_rejected_events_total[5m])) > 0.05 * sum(rate(cowatch_events_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over one event is rejected for every twenty accepted. `cowatch inspect` shows why.

      - alert: CowatchRejectingRecords
        expr: sum(increase(cowatch_rejected_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A catalogue record had a fault, and its video may be withheld. The rejected topic says why.

      - alert: CowatchUnknownCommand
        expr: cowatch_unknown_commands > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot apply a control command, which may be an erasure. Upgrade it."

      - alert: CowatchSnapshotsFailing
        expr: increase(cowatch_snapshot_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not write a snapshot. Is its disk full?"

      - alert: CowatchSnapshotOld
        expr: cowatch_snapshot_age_seconds > 1800 and cowatch_shards > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A restart of {{ $labels.instance }} would have to read over half an hour of events again."
