# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy worker, beside one that stands by, fires nothing
    interval: 1m
    input_series:
      - {series: 'up{job="cowatch",instance="a"}', values: 1x60}
      - {series: 'cowatch_ready{instance="a"}', values: 1x60}
      - {series: 'cowatch_shards{instance="a"}', values: 1x60}
      - {series: 'cowatch_shards{instance="b"}', values: 0x60}
      - {series: 'cowatch_lag_events{instance="a"}', values: 9000000-100000x60}
      - {series: 'cowatch_events_total{instance="a"}', values: 0+1000x60}
      - {series: 'cowatch_rejected_events_total{instance="a"}', values: 0+10x60}
      - {series: 'cowatch_freshness_seconds_bucket{instance="a",le="2"}', values: 0+60x60}
      - {series: 'cowatch_freshness_seconds_bucket{instance="a",le="+Inf"}', values: 0+60x60}
      - {series: 'cowatch_snapshot_failures_total{instance="a"}', values: 3x60}
      - {series: 'cowatch_unknown_commands{instance="a"}', values: 0x60}
      - {series: 'cowatch_snapshot_age_seconds{instance="a"}', values: 30x60}
      - {series: 'cowatch_snapshot_age_seconds{instance="b"}', values: 0+60x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}

  - name: a worker with every fault fires every alert but CowatchDown
    interval: 1m
    input_series:
      - {series: 'cowatch_ready{instance="a"}', values: 0x60}
      - {series: 'cowatch_shards{instance="a"}', values: 1x60}
      - {series: 'cowatch_lag_events{instance="a"}', values: 0+100000x60}
      - {series: 'cowatch_events_total{instance="a"}', values: 5x60}
      - {series: 'cowatch_rejected_events_total{instance="a"}', values: 0+10x60}
      - {series: 'cowatch_freshness_seconds_bucket{instance="a",le="30"}', values: 0x60}
      - {series: 'cowatch_freshness_seconds_bucket{instance="a",le="60"}', values: 0+60x60}
      - {series: 'cowatch_freshness_seconds_bucket{instance="a",le="+Inf"}', values: 0+60x60}
      - {series: 'cowatch_snapshot_failures_total{instance="a"}', values: 0+1x60}
      - {series: 'cowatch_unknown_commands{instance="a"}', values: 1x60}
      - {series: 'cowatch_rejected_records_total{instance="a"}', values: 0+1x60}
      - {series: 'cowatch_snapshot_age_seconds{instance="a"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 1h, exp_samples: [{value: 9}]}

  - name: with no worker at all, CowatchDown fires
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="CowatchDown",alertstate="firing"})', eval_time: 5m, exp_samples: [{value: 1}]}
