apiVersion: 1

providers:
  - name: pondpool
    type: file
    options:
      path: /etc/grafana/dashboards
