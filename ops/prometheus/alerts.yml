groups:
  - name: pondpool-alerts
    rules:
      - alert: PondpoolDown
        expr: up{job="pondpool"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "pondpool does not answer scrapes."
          runbook: docs/monitoring.md#pondpooldown

      - alert: PondpoolWorkersFailing
        expr: pondpool_role_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.role }} worker starts."
          runbook: docs/monitoring.md#pondpoolworkersfailing

      - alert: PondpoolCallsFailing
        expr: instance:pondpool_failed_calls:rate5m / instance:pondpool_calls:rate5m > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "More than 5% of calls fail."
          runbook: docs/monitoring.md#pondpoolcallsfailing

      - alert: PondpoolCallsSlow
        expr: |
          instance_tool:pondpool_call_duration_seconds:p99_5m{tool=~"pond_(search|get_.*)"} > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tool }} takes over a second at p99."
          runbook: docs/monitoring.md#pondpoolcallsslow

      - alert: PondpoolQueueStalled
        expr: pondpool_queue_oldest_wait_seconds{role!~"syncer|embedder|backfill"} > 5
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Calls wait long for a {{ $labels.role }} worker."
          runbook: docs/monitoring.md#pondpoolqueuestalled

      - alert: PondpoolWorkersRestarting
        expr: |
          sum by (job, instance, role) (increase(pondpool_worker_restarts_total{reason!="rolled"}[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.role }} workers keep being replaced."
          runbook: docs/monitoring.md#pondpoolworkersrestarting

      - alert: PondpoolMemoryHigh
        expr: instance:pondpool_resident_memory_bytes:sum > 1.5 * 2^30
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "pondpool and its workers hold over 1.5 GiB."
          runbook: docs/monitoring.md#pondpoolmemoryhigh

      - alert: PondpoolSyncStale
        expr: |
          time() - pondpool_last_sync_timestamp_seconds > 3600 unless on (job, instance) pondpool_importing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has not been synced for an hour."
          runbook: docs/monitoring.md#pondpoolsyncstale

      - alert: PondpoolSyncFailing
        expr: increase(pondpool_sync_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "New sessions are not being archived."
          runbook: docs/monitoring.md#pondpoolsyncfailing

      - alert: PondpoolSyncBlocked
        expr: pondpool_sync_blocked == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Another process holds the archive, and nothing is imported."
          runbook: docs/monitoring.md#pondpoolsyncblocked

      - alert: PondpoolSourceProblems
        expr: pondpool_source_problems > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Some history cannot be imported, or the disk is nearly full."
          runbook: docs/monitoring.md#pondpoolsourceproblems

      - alert: PondpoolBackupOld
        expr: time() - pondpool_last_backup_timestamp_seconds > 8 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The last backup is over eight days old."
          runbook: docs/monitoring.md#pondpoolbackupold

      - alert: PondpoolEmbeddingStuck
        expr: |
          pondpool_embedding_backlog_messages >= (pondpool_embedding_backlog_messages offset 30m) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The embedding backlog does not shrink."
          runbook: docs/monitoring.md#pondpoolembeddingstuck

      - alert: PondpoolReloadFailed
        expr: increase(pondpool_reloads_total{outcome="failed"}[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A new config was refused; the next start may fail on it."
          runbook: docs/monitoring.md#pondpoolreloadfailed
