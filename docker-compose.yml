# The demo at http://localhost:8080 and its dashboard at http://localhost:3000. See docs/operations.md.
name: presenced

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  secrets:
    image: debian:12.13-slim
    command: [sh, /make-secrets.sh]
    network_mode: none
    volumes:
      - ./deploy/make-secrets.sh:/make-secrets.sh:ro
      - secrets:/secrets

  redis:
    <<: *confined
    image: redis:7.4.12
    user: redis
    # Nothing is saved, because the gateways write back whatever Redis loses.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  gateway:
    <<: *confined
    build: .
    deploy:
      replicas: 2
    environment:
      PRESENCE_DEMO: "true"
      PRESENCE_REDIS_URL: redis://redis:6379
      PRESENCE_JWT_SECRET_FILE: /secrets/jwt-secret
      PRESENCE_API_KEY_FILE: /secrets/api-key
      PRESENCE_ADMIN_KEY_FILE: /secrets/admin-key
    volumes:
      - secrets:/secrets:ro
    stop_grace_period: 15s
    depends_on:
      secrets: { condition: service_completed_successfully }
      redis: { condition: service_healthy }

  haproxy:
    <<: *confined
    image: haproxy:3.2.25
    ports: ["127.0.0.1:${HTTP_PORT:-8080}:8080"]
    volumes:
      - ./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    # The image's own signal waits for every WebSocket to end.
    stop_signal: SIGTERM
    healthcheck:
      # The image has no HTTP client.
      test: [CMD, bash, -c, 'exec 3<>/dev/tcp/127.0.0.1/8080 && printf "GET /healthz HTTP/1.0\r\n\r\n" >&3 && grep -q "^HTTP.* 200" <&3']
      interval: 2s
      start_period: 15s
    depends_on:
      gateway: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./grafana/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 2s
      start_period: 1m
    depends_on:
      gateway: { condition: service_healthy }

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/presenced.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - secrets:/secrets:ro
      - grafana:/var/lib/grafana
    depends_on:
      secrets: { condition: service_completed_successfully }
      prometheus: { condition: service_healthy }

volumes:
  secrets:
  prometheus:
  grafana:
