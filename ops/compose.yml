# pondpool, Prometheus and Grafana on one Linux machine. All three listen on loopback alone.
#
#   OWNER=$(id -u):$(id -g) GRAFANA_PASSWORD=... docker compose -f ops/compose.yml up -d
#
# Grafana is then at http://127.0.0.1:3000, for the user admin.
name: pondpool

services:
  pondpool:
    build: {context: .., dockerfile: ops/Dockerfile}
    user: "${OWNER:?set OWNER to the uid:gid that owns the history}"
    network_mode: host
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 45s
    volumes:
      - archive:/var/lib/pondpool
      # One line for each harness that you use, such as ~/.claude or ~/.codex.
      - ~/.openclaw:/history/.openclaw:ro
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:9798/readyz")
      interval: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    restart: unless-stopped
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD}"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pondpool.json
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  archive:
  prometheus:
  grafana:
