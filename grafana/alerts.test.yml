# For `promtool test rules`. Each fault must fire its own alert and no other.
rule_files: [alerts.yml]

tests:
  - name: a busy, healthy gateway fires nothing
    interval: 1m
    input_series:
      - &ready { series: 'presence_ready{job="presenced", instance="a"}', values: 1x20 }
      - { series: 'up{job="presenced", instance="a"}', values: 1x20 }
      - { series: 'process_start_time_seconds{job="presenced", instance="a"}', values: 100x10 700x10 }
      - { series: 'presence_redis_up{job="presenced", instance="a"}', values: 1x20 }
      - { series: 'presence_repairs_total{job="presenced", instance="a", result="failed"}', values: 0x20 }
      - { series: 'presence_redis_latency_seconds_bucket{job="presenced", instance="a", le="0.01"}', values: 0+100x20 }
      - { series: 'presence_redis_latency_seconds_bucket{job="presenced", instance="a", le="0.5"}', values: 0+100x20 }
      - { series: 'presence_redis_latency_seconds_bucket{job="presenced", instance="a", le="+Inf"}', values: 0+100x20 }
      - { series: 'presence_tick_lag_seconds_bucket{job="presenced", instance="a", le="0.01"}', values: 0+100x20 }
      - { series: 'presence_tick_lag_seconds_bucket{job="presenced", instance="a", le="0.5"}', values: 0+100x20 }
      - { series: 'presence_tick_lag_seconds_bucket{job="presenced", instance="a", le="+Inf"}', values: 0+100x20 }
      - { series: 'presence_connections{job="presenced", instance="a"}', values: 70x20 }
      - { series: 'presence_max_connections{job="presenced", instance="a"}', values: 100x20 }
      - { series: 'process_open_fds{job="presenced", instance="a"}', values: 70x20 }
      - { series: 'process_max_fds{job="presenced", instance="a"}', values: 100x20 }
      - { series: 'presence_auth_failures_total{job="presenced", instance="a", reason="expired"}', values: 0+30x20 }
      - { series: 'presence_joins_total{job="presenced", instance="a"}', values: 0+600x20 }
      - { series: 'presence_http_requests_total{job="presenced", instance="a", route="/v1/viewers/query", status="200"}', values: 0+100x20 }
      - { series: 'presence_http_requests_total{job="presenced", instance="a", route="/v1/viewers/query", status="503"}', values: 0+1x20 }
      - { series: 'presence_http_requests_total{job="presenced", instance="a", route="/readyz", status="503"}', values: 0+100x20 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: the last gateway turns unready
    interval: 1m
    input_series:
      - { series: 'presence_ready{job="presenced", instance="a"}', values: 1x10 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceNoGatewayReady"}', value: 1 }] }

  - name: every gateway vanishes
    interval: 1m
    input_series:
      - { series: 'presence_ready{job="presenced", instance="a"}', values: 1x10 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceNoGatewayReady"}', value: 1 }] }

  - name: a gateway stops answering
    interval: 1m
    input_series:
      - *ready
      - { series: 'up{job="presenced", instance="a"}', values: 1x10 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceGatewayDown"}', value: 1 }] }

  - name: a gateway dies, and discovery drops it
    interval: 1m
    input_series:
      - &readyForAnHour { series: 'presence_ready{job="presenced", instance="a"}', values: 1x60 }
      - &upForAnHour { series: 'up{job="presenced", instance="a"}', values: 1x60 }
      - { series: 'presence_ready{job="presenced", instance="b"}', values: 1x30 stale }
      - { series: 'up{job="presenced", instance="b"}', values: 1x30 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 30m, exp_samples: [] }
      - { expr: *firing, eval_time: 35m, exp_samples: [{ labels: '{alertname="PresenceGatewayMissing"}', value: 1 }] }
      - { expr: *firing, eval_time: 44m, exp_samples: [{ labels: '{alertname="PresenceGatewayMissing"}', value: 1 }] }
      - { expr: *firing, eval_time: 50m, exp_samples: [] }

  - name: a gateway dies, and fails a scrape before discovery drops it
    interval: 1m
    input_series:
      - *readyForAnHour
      - *upForAnHour
      - { series: 'presence_ready{job="presenced", instance="b"}', values: 1x30 stale }
      - { series: 'up{job="presenced", instance="b"}', values: 1x30 0 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 35m, exp_samples: [{ labels: '{alertname="PresenceGatewayMissing"}', value: 1 }] }

  - name: every gateway dies, and discovery drops them
    interval: 1m
    input_series:
      - { series: 'presence_ready{job="presenced", instance="a"}', values: 1x30 stale }
      - { series: 'up{job="presenced", instance="a"}', values: 1x30 stale }
      - { series: 'presence_ready{job="presenced", instance="b"}', values: 1x30 stale }
      - { series: 'up{job="presenced", instance="b"}', values: 1x30 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 35m, exp_samples: [{ labels: '{alertname="PresenceNoGatewayReady"}', value: 1 }] }
      - { expr: *firing, eval_time: 1h, exp_samples: [{ labels: '{alertname="PresenceNoGatewayReady"}', value: 1 }] }

  - name: a scale-down drains a gateway
    interval: 1m
    input_series:
      - *readyForAnHour
      - *upForAnHour
      - { series: 'presence_ready{job="presenced", instance="b"}', values: 1x30 0 stale }
      - { series: 'up{job="presenced", instance="b"}', values: 1x31 0 stale }
    promql_expr_test:
      - { expr: &everFired 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: [] }

  - name: a rolling deploy runs an extra gateway for a while, and no scrape sees a drain
    interval: 1m
    input_series:
      - { series: 'presence_ready{job="presenced", instance="a"}', values: 1x24 stale }
      - { series: 'up{job="presenced", instance="a"}', values: 1x24 stale }
      - { series: 'presence_ready{job="presenced", instance="b"}', values: 1x29 stale }
      - { series: 'up{job="presenced", instance="b"}', values: 1x29 stale }
      - { series: 'presence_ready{job="presenced", instance="c"}', values: _x20 1x40 }
      - { series: 'up{job="presenced", instance="c"}', values: _x20 1x40 }
      - { series: 'presence_ready{job="presenced", instance="d"}', values: _x25 1x35 }
      - { series: 'up{job="presenced", instance="d"}', values: _x25 1x35 }
    promql_expr_test:
      - { expr: *everFired, eval_time: 1h, exp_samples: [] }

  # The limit of the rule: these series are those of a death. Prometheus must scrape within PRESENCE_DRAIN_DELAY.
  - name: a scale-down whose drain falls between two scrapes is taken for a death
    interval: 1m
    input_series:
      - *readyForAnHour
      - *upForAnHour
      - { series: 'presence_ready{job="presenced", instance="b"}', values: 1x30 stale }
      - { series: 'up{job="presenced", instance="b"}', values: 1x30 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 35m, exp_samples: [{ labels: '{alertname="PresenceGatewayMissing"}', value: 1 }] }

  - name: a gateway restarts three times
    interval: 1m
    input_series:
      - *ready
      - { series: 'process_start_time_seconds{job="presenced", instance="a"}', values: 100x3 300x3 500x3 700x8 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceGatewayRestarting"}', value: 1 }] }

  - name: Redis goes away, and repairs fail with it
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_redis_up{job="presenced", instance="a"}', values: 0x20 }
      - { series: 'presence_repairs_total{job="presenced", instance="a", result="failed"}', values: 0+5x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceRedisUnreachable"}', value: 1 }] }

  - name: a tenth of Redis calls are slow
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_redis_latency_seconds_bucket{job="presenced", instance="a", le="0.01"}', values: 0+90x20 }
      - { series: 'presence_redis_latency_seconds_bucket{job="presenced", instance="a", le="0.5"}', values: 0+100x20 }
      - { series: 'presence_redis_latency_seconds_bucket{job="presenced", instance="a", le="+Inf"}', values: 0+100x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceRedisSlow"}', value: 1 }] }

  - name: repairs fail although Redis answers
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_redis_up{job="presenced", instance="a"}', values: 1x20 }
      - { series: 'presence_repairs_total{job="presenced", instance="a", result="failed"}', values: 0+5x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceRepairsFailing"}', value: 1 }] }

  - name: a tenth of the ticks are late
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_tick_lag_seconds_bucket{job="presenced", instance="a", le="0.01"}', values: 0+90x20 }
      - { series: 'presence_tick_lag_seconds_bucket{job="presenced", instance="a", le="0.5"}', values: 0+100x20 }
      - { series: 'presence_tick_lag_seconds_bucket{job="presenced", instance="a", le="+Inf"}', values: 0+100x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceTicksLate"}', value: 1 }] }

  - name: a gateway fills up
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_connections{job="presenced", instance="a"}', values: 90x20 }
      - { series: 'presence_max_connections{job="presenced", instance="a"}', values: 100x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceGatewayNearlyFull"}', value: 1 }] }

  - name: open files run out
    interval: 1m
    input_series:
      - *ready
      - { series: 'process_open_fds{job="presenced", instance="a"}', values: 90x20 }
      - { series: 'process_max_fds{job="presenced", instance="a"}', values: 100x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceOpenFilesRunningOut"}', value: 1 }] }

  - name: most tokens are refused
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_auth_failures_total{job="presenced", instance="a", reason="expired"}', values: 0+600x20 }
      - { series: 'presence_joins_total{job="presenced", instance="a"}', values: 0+30x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceCredentialsRefused"}', value: 1 }] }

  - name: a tenth of REST calls fail
    interval: 1m
    input_series:
      - *ready
      - { series: 'presence_http_requests_total{job="presenced", instance="a", route="/v1/viewers/query", status="200"}', values: 0+90x20 }
      - { series: 'presence_http_requests_total{job="presenced", instance="a", route="/v1/viewers/query", status="503"}', values: 0+10x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PresenceRestFailing"}', value: 1 }] }
