global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording.yml
  - alerts.yml

scrape_configs:
  # The rules and the dashboard select on this job name.
  - job_name: pondpool
    static_configs:
      # `pondpool serve`. For a gateway's pondpool, add 127.0.0.1 and its metricsPort.
      - targets: ["127.0.0.1:9798"]
    # Beyond loopback, or behind a proxy, give it a metrics_only token:
    # authorization:
    #   credentials_file: /etc/prometheus/pondpool.token
