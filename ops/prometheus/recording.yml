groups:
  - name: pondpool-recording
    rules:
      - record: instance:pondpool_calls:rate5m
        expr: sum by (job, instance) (rate(pondpool_calls_total[5m]))

      # Failures that are ours. invalid, forbidden and not_found are right answers to wrong calls.
      - record: instance:pondpool_failed_calls:rate5m
        expr: |
          sum by (job, instance) (
            rate(pondpool_calls_total{outcome=~"timeout|overloaded|unavailable|internal"}[5m])
          )

      - record: instance_tool:pondpool_call_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, tool, le) (rate(pondpool_call_duration_seconds_bucket[5m]))
          )

      - record: instance:pondpool_resident_memory_bytes:sum
        expr: |
          sum by (job, instance) (
            process_resident_memory_bytes{job="pondpool"} or pondpool_worker_resident_memory_bytes
          )
