# promtool test rules ops/prometheus/alerts.test.yml
rule_files: [recording.yml, alerts.yml]
evaluation_interval: 1m

tests:
  - name: PondpoolDown fires
    interval: 1m
    input_series:
      - series: 'up{job="pondpool",instance="a"}'
        values: 1 1 0x10
    alert_rule_test:
      - alertname: PondpoolDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: critical}
            exp_annotations:
              summary: "pondpool does not answer scrapes."
              runbook: docs/monitoring.md#pondpooldown

  - name: PondpoolDown stays quiet
    interval: 1m
    input_series:
      - series: 'up{job="pondpool",instance="a"}'
        values: 1 1 1 1 0 1x10
    alert_rule_test:
      - alertname: PondpoolDown
        eval_time: 5m
        exp_alerts: []

  - name: PondpoolWorkersFailing fires
    interval: 1m
    input_series:
      - series: 'pondpool_role_healthy{job="pondpool",instance="a",role="reader"}'
        values: 1 0x10
    alert_rule_test:
      - alertname: PondpoolWorkersFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: critical, role: reader}
            exp_annotations:
              summary: "No reader worker starts."
              runbook: docs/monitoring.md#pondpoolworkersfailing

  - name: PondpoolWorkersFailing stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_role_healthy{job="pondpool",instance="a",role="reader"}'
        values: 1 1 1 1 0 1x10
    alert_rule_test:
      - alertname: PondpoolWorkersFailing
        eval_time: 5m
        exp_alerts: []

  - name: PondpoolCallsFailing fires
    interval: 1m
    input_series:
      - series: 'pondpool_calls_total{job="pondpool",instance="a",tool="pond_search",outcome="ok"}'
        values: 0+50x20
      - series: 'pondpool_calls_total{job="pondpool",instance="a",tool="pond_search",outcome="timeout"}'
        values: 0+10x20
    alert_rule_test:
      - alertname: PondpoolCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: critical}
            exp_annotations:
              summary: "More than 5% of calls fail."
              runbook: docs/monitoring.md#pondpoolcallsfailing

  - name: PondpoolCallsFailing stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_calls_total{job="pondpool",instance="a",tool="pond_search",outcome="not_found"}'
        values: 0+50x20
      - series: 'pondpool_calls_total{job="pondpool",instance="a",tool="pond_search",outcome="timeout"}'
        values: 0+1x20
    alert_rule_test:
      - alertname: PondpoolCallsFailing
        eval_time: 15m
        exp_alerts: []

  - name: PondpoolCallsSlow fires
    interval: 1m
    input_series:
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_search",le="1.0"}'
        values: 0+50x25
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_search",le="5.0"}'
        values: 0+60x25
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_search",le="+Inf"}'
        values: 0+60x25
    alert_rule_test:
      - alertname: PondpoolCallsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning, tool: pond_search}
            exp_annotations:
              summary: "pond_search takes over a second at p99."
              runbook: docs/monitoring.md#pondpoolcallsslow

  - name: PondpoolCallsSlow stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_sql",le="1.0"}'
        values: 0+50x25
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_sql",le="5.0"}'
        values: 0+60x25
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_sql",le="+Inf"}'
        values: 0+60x25
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_search",le="1.0"}'
        values: 0+60x25
      - series: 'pondpool_call_duration_seconds_bucket{job="pondpool",instance="a",tool="pond_search",le="+Inf"}'
        values: 0+60x25
    alert_rule_test:
      - alertname: PondpoolCallsSlow
        eval_time: 20m
        exp_alerts: []

  - name: PondpoolQueueStalled fires
    interval: 1m
    input_series:
      - series: 'pondpool_queue_oldest_wait_seconds{job="pondpool",instance="a",role="reader"}'
        values: 12x10
    alert_rule_test:
      - alertname: PondpoolQueueStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning, role: reader}
            exp_annotations:
              summary: "Calls wait long for a reader worker."
              runbook: docs/monitoring.md#pondpoolqueuestalled

  - name: PondpoolQueueStalled stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_queue_oldest_wait_seconds{job="pondpool",instance="a",role="reader"}'
        values: 0 0 0 12 12 0x10
    alert_rule_test:
      - alertname: PondpoolQueueStalled
        eval_time: 5m
        exp_alerts: []

  - name: PondpoolWorkersRestarting fires
    interval: 1m
    input_series:
      - series: 'pondpool_worker_restarts_total{job="pondpool",instance="a",role="reader",reason="crashed"}'
        values: 0+1x25
    alert_rule_test:
      - alertname: PondpoolWorkersRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning, role: reader}
            exp_annotations:
              summary: "reader workers keep being replaced."
              runbook: docs/monitoring.md#pondpoolworkersrestarting

  - name: PondpoolWorkersRestarting stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_worker_restarts_total{job="pondpool",instance="a",role="reader",reason="rolled"}'
        values: 0+1x25
      - series: 'pondpool_worker_restarts_total{job="pondpool",instance="a",role="reader",reason="crashed"}'
        values: 0x9 1x15
    alert_rule_test:
      - alertname: PondpoolWorkersRestarting
        eval_time: 20m
        exp_alerts: []

  - name: PondpoolMemoryHigh fires
    interval: 1m
    input_series:
      - series: 'process_resident_memory_bytes{job="pondpool",instance="a"}'
        values: 900000000x40
      - series: 'pondpool_worker_resident_memory_bytes{job="pondpool",instance="a",role="reader",slot="0"}'
        values: 900000000x40
    alert_rule_test:
      - alertname: PondpoolMemoryHigh
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning}
            exp_annotations:
              summary: "pondpool and its workers hold over 1.5 GiB."
              runbook: docs/monitoring.md#pondpoolmemoryhigh

  - name: PondpoolMemoryHigh stays quiet
    interval: 1m
    input_series:
      - series: 'process_resident_memory_bytes{job="pondpool",instance="a"}'
        values: 70000000x40
      - series: 'pondpool_worker_resident_memory_bytes{job="pondpool",instance="a",role="reader",slot="0"}'
        values: 900000000x40
    alert_rule_test:
      - alertname: PondpoolMemoryHigh
        eval_time: 35m
        exp_alerts: []

  - name: PondpoolSyncStale fires
    interval: 1m
    input_series:
      - series: 'pondpool_last_sync_timestamp_seconds{job="pondpool",instance="a",source="codex"}'
        values: 0x80
    alert_rule_test:
      - alertname: PondpoolSyncStale
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning, source: codex}
            exp_annotations:
              summary: "codex has not been synced for an hour."
              runbook: docs/monitoring.md#pondpoolsyncstale

  - name: PondpoolSyncStale stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_last_sync_timestamp_seconds{job="pondpool",instance="a",source="codex"}'
        values: 0+60x80
    alert_rule_test:
      - alertname: PondpoolSyncStale
        eval_time: 75m
        exp_alerts: []

  - name: PondpoolSyncFailing fires
    interval: 1m
    input_series:
      - series: 'pondpool_sync_failures_total{job="pondpool",instance="a"}'
        values: 0+1x20
    alert_rule_test:
      - alertname: PondpoolSyncFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: critical}
            exp_annotations:
              summary: "New sessions are not being archived."
              runbook: docs/monitoring.md#pondpoolsyncfailing

  - name: PondpoolSyncFailing stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_sync_failures_total{job="pondpool",instance="a"}'
        values: 0 1 2x20
    alert_rule_test:
      - alertname: PondpoolSyncFailing
        eval_time: 15m
        exp_alerts: []

  - name: PondpoolSyncBlocked fires
    interval: 1m
    input_series:
      - series: 'pondpool_sync_blocked{job="pondpool",instance="a"}'
        values: 0 1x10
    alert_rule_test:
      - alertname: PondpoolSyncBlocked
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: critical}
            exp_annotations:
              summary: "Another process holds the archive, and nothing is imported."
              runbook: docs/monitoring.md#pondpoolsyncblocked

  - name: PondpoolSyncBlocked stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_sync_blocked{job="pondpool",instance="a"}'
        values: 0 1 1 1 0 1 1 1 1 0
    alert_rule_test:
      - alertname: PondpoolSyncBlocked
        eval_time: 8m
        exp_alerts: []

  - name: PondpoolSourceProblems fires
    interval: 1m
    input_series:
      - series: 'pondpool_source_problems{job="pondpool",instance="a"}'
        values: 1x40
    alert_rule_test:
      - alertname: PondpoolSourceProblems
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning}
            exp_annotations:
              summary: "Some history cannot be imported, or the disk is nearly full."
              runbook: docs/monitoring.md#pondpoolsourceproblems

  - name: PondpoolSourceProblems stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_source_problems{job="pondpool",instance="a"}'
        values: 1x10 0x30
    alert_rule_test:
      - alertname: PondpoolSourceProblems
        eval_time: 35m
        exp_alerts: []

  - name: PondpoolBackupOld fires
    interval: 1m
    input_series:
      - series: 'pondpool_last_backup_timestamp_seconds{job="pondpool",instance="a"}'
        values: -700000x70
    alert_rule_test:
      - alertname: PondpoolBackupOld
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning}
            exp_annotations:
              summary: "The last backup is over eight days old."
              runbook: docs/monitoring.md#pondpoolbackupold

  - name: PondpoolBackupOld stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_last_backup_timestamp_seconds{job="pondpool",instance="a"}'
        values: -600000x70
    alert_rule_test:
      - alertname: PondpoolBackupOld
        eval_time: 65m
        exp_alerts: []

  - name: PondpoolEmbeddingStuck fires
    interval: 1m
    input_series:
      - series: 'pondpool_embedding_backlog_messages{job="pondpool",instance="a"}'
        values: 500x70
    alert_rule_test:
      - alertname: PondpoolEmbeddingStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning}
            exp_annotations:
              summary: "The embedding backlog does not shrink."
              runbook: docs/monitoring.md#pondpoolembeddingstuck

  - name: PondpoolEmbeddingStuck stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_embedding_backlog_messages{job="pondpool",instance="a"}'
        values: 9000-100x70
    alert_rule_test:
      - alertname: PondpoolEmbeddingStuck
        eval_time: 65m
        exp_alerts: []

  - name: PondpoolReloadFailed fires
    interval: 1m
    input_series:
      - series: 'pondpool_reloads_total{job="pondpool",instance="a",outcome="failed"}'
        values: 0 0 1x10
    alert_rule_test:
      - alertname: PondpoolReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: pondpool, instance: a, severity: warning, outcome: failed}
            exp_annotations:
              summary: "A new config was refused; the next start may fail on it."
              runbook: docs/monitoring.md#pondpoolreloadfailed

  - name: PondpoolReloadFailed stays quiet
    interval: 1m
    input_series:
      - series: 'pondpool_reloads_total{job="pondpool",instance="a",outcome="failed"}'
        values: 0x10
      - series: 'pondpool_reloads_total{job="pondpool",instance="a",outcome="ok"}'
        values: 0 0 1x10
    alert_rule_test:
      - alertname: PondpoolReloadFailed
        eval_time: 5m
        exp_alerts: []
