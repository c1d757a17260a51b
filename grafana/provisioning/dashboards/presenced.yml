apiVersion: 1

providers:
  - name: presenced
    type: file
    options:
      path: /etc/grafana/dashboards
