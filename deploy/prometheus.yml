global:
  # Half of PRESENCE_DRAIN_DELAY, so that a scrape sees every drain. PresenceGatewayMissing takes a scale-down
  # that no scrape saw for a death. To scrape less often, raise both.
  scrape_interval: 1s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: presenced
    dns_sd_configs:
      - names: [gateway]
        type: A
        port: 9464
        refresh_interval: 5s
