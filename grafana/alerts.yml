# Prometheus alert rules. alerts.test.yml makes each of them fire.
groups:
  - name: presenced
    rules:
      - alert: PresenceNoGatewayReady
        expr: absent(presence_ready == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No gateway is ready.
          action: If the gateways run, restore Redis. If they do not, their last log line says why.

      - alert: PresenceGatewayDown
        expr: up{job="presenced"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          action: Read its log and restart it. Check that the other gateways have room for its clients.

      # Discovery drops a dead container, so its `up` vanishes and never turns 0. This fires, for up to 15 minutes,
      # for a gateway that was ready when last scraped and has vanished, while fewer gateways run than usual.
      # A deploy replaces what it stops, so it fires nothing. A scale-down fires nothing if a scrape saw the drain:
      # keep PRESENCE_DRAIN_DELAY at twice the scrape interval or more, or it cannot be told from a death.
      # When no gateway is left, PresenceNoGatewayReady fires instead.
      - alert: PresenceGatewayMissing
        expr: |
          (last_over_time(presence_ready[15m]) == 1 unless on (instance) up{job="presenced"})
            and on () count(up{job="presenced"}) < quantile_over_time(0.5, count(up{job="presenced"})[30m:1m])
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} vanished with no drain seen, and nothing has replaced it."
          action: Find why its container ended, and start another. If it was scaled down, raise PRESENCE_DRAIN_DELAY to twice the scrape interval.

      - alert: PresenceGatewayRestarting
        expr: changes(process_start_time_seconds{job="presenced"}[15m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          action: Look for a panic in its log, and for the memory limit or a failing liveness check in its supervisor's.

      - alert: PresenceRedisUnreachable
        expr: presence_redis_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to Redis or hear from it."
          action: If all gateways report this, restore Redis. If one does, check its network and credentials. It recovers without a restart.

      - alert: PresenceRedisSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(presence_redis_latency_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Redis calls from {{ $labels.instance }} take {{ $value | humanizeDuration }} at p99."
          action: Check Redis's CPU and SLOWLOG. Move other workloads off it, or move to a cluster.

      - alert: PresenceRepairsFailing
        expr: rate(presence_repairs_total{result="failed"}[5m]) > 0 and on (instance) presence_redis_up == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} reaches Redis but cannot repair some rooms."
          action: Its log has Redis's error. Check the ACL, maxmemory and any resharding that is stuck.

      - alert: PresenceTicksLate
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(presence_tick_lag_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Frames leave {{ $labels.instance }} {{ $value | humanizeDuration }} late at p99."
          action: Add gateways or CPU, and remove any CPU limit. A longer PRESENCE_TICK also lowers the load.

      - alert: PresenceGatewayNearlyFull
        expr: presence_connections / presence_max_connections > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of the sockets that it may take."
          action: Add gateways, or raise PRESENCE_MAX_SOCKETS and the limit on open files if it has memory and CPU to spare.

      - alert: PresenceOpenFilesRunningOut
        expr: process_open_fds{job="presenced"} / process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its open files."
          action: Raise the hard limit on open files above PRESENCE_MAX_SOCKETS, and restart it.

      - alert: PresenceCredentialsRefused
        expr: sum(rate(presence_auth_failures_total[5m])) > sum(rate(presence_joins_total[5m])) + 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More credentials are refused than people join.
          action: See the reason on the dashboard. Compare the backend's keys, audience, issuer and clock with the gateways'.

      - alert: PresenceRestFailing
        expr: |
          sum(rate(presence_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum(rate(presence_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of REST calls fail."
          action: Look for short, repeated Redis outages in the missed echoes. REST answers 503 for up to a lease after each.
