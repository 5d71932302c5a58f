# Every process reports the figures that come from the stores, hence max and min and not sum.
groups:
  - name: tideline
    rules:
      - alert: TidelineProcessDown
        # Discovery by DNS drops a process that has stopped, which then has no series to be 0.
        # That shows as a role with fewer targets than it has had for most of the last hour.
        expr: >-
          up{job="tideline"} == 0
          or (quantile_over_time(0.5, (count by (role) (up{job="tideline"}))[1h:1m])
            unless count by (role) (up{job="tideline"}) >= quantile_over_time(0.5, (count by (role) (up{job="tideline"}))[1h:1m]))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.instance }}{{ . }} does not answer{{ else }}A {{ $labels.role }} process is gone{{ end }}"
          description: "After scaling down, wait half an hour. Otherwise read its log: it names a store that it cannot reach, or the fault in the project. Others of its role have its work."

      - alert: TidelineRoleMissing
        expr: (count(count by (role) (up{job="tideline"} == 1)) or vector(0)) < 4
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Only {{ $value }} of the four roles have a process"
          description: "Start one. Nothing is lost meanwhile. Drop this rule if one process runs several roles."

      - alert: TidelineProblems
        expr: max(tideline_problems) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "tideline status reports {{ $value }} problems"
          description: "Run tideline status, which names each with its reason."

      - alert: TidelineStoreDown
        expr: min by (store) (tideline_store_up{store!="cache"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A process cannot reach the {{ $labels.store }}"
          description: "Bring it back. If only some processes report it, check their network and addresses."

      - alert: TidelineIngestRefusing
        expr: sum by (source, code) (rate(tideline_ingest_refused_requests_total{code=~"unavailable|overloaded"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Requests to {{ $labels.source }} fail as {{ $labels.code }}"
          description: "For unavailable, check Kafka and its disks. For overloaded, add ingest processes. Senders must retry with their Idempotency-Key."

      - alert: TidelineInboxGap
        # A counter appears with its first count, which increase() does not see.
        expr: >-
          increase(tideline_ingest_inbox_gaps_total[1h]) > 0
          or (tideline_ingest_inbox_gaps_total > 0 unless tideline_ingest_inbox_gaps_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "The topic of {{ $labels.source }} dropped messages before they were read"
          description: "Any that were unread are lost to Tideline. tideline rejects names the offsets: send them again, and lengthen the topic's retention."

      - alert: TidelineManyRejects
        expr: >-
          sum by (source) (rate(tideline_ingest_rejected_total[10m]))
          > 0.01 * sum by (source) (rate(tideline_ingest_events_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the records of {{ $labels.source }} are rejected"
          description: "Read tideline rejects SOURCE, fix the sender or the project, then tideline rejects --retry."

      - alert: TidelineManyLateEvents
        expr: >-
          sum by (source) (rate(tideline_archive_late_events_total[30m]))
          > 0.05 * sum by (source) (rate(tideline_archive_events_total[30m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the events of {{ $labels.source }} are late"
          description: "They count all the same. Raise lateness, or find the sender that is behind. A backfill also fires it."

      - alert: TidelineArchiveBehind
        expr: time() - min by (source) (tideline_archive_oldest_pending_timestamp_seconds > 0) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Events of {{ $labels.source }} have waited {{ $value | humanizeDuration }} for the lake"
          description: "Check HDFS for safe mode and space. Kafka has the only copy, and its disks fill meanwhile."

      - alert: TidelineArchiveFailing
        expr: sum by (source) (increase(tideline_archive_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The archiver of {{ $labels.source }} keeps starting again"
          description: "The ingest log has the error. Offsets that are in neither the log nor the lake mean that Kafka lost data."

      - alert: TidelineSpeedBehind
        expr: max by (model) (tideline_speed_lag_records) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is {{ $value }} log records behind"
          description: "It is expected during a rebuild. Otherwise check ClickHouse, then add speed workers."

      - alert: TidelineTasksRestarting
        expr: sum(increase(tideline_speed_restores_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Speed tasks keep starting again
          description: "A start on another disk reads the task's whole state. The workers' logs say why: an error, or a worker that keeps leaving its group for want of memory or CPU."

      - alert: TidelineModelNotFresh
        expr: time() - max by (model) (tideline_model_as_of_timestamp_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The event clock of {{ $labels.model }} is {{ $value | humanizeDuration }} old"
          description: "With no lag, a source has gone quiet: check its sender, or give it idle."

      - alert: TidelineRowsFailing
        expr: max by (model) (delta(tideline_model_failed_rows[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Rows leave {{ $labels.model }} because an expression fails"
          description: "tideline status --json has examples. Fix the model, as with try_cast; it is then built again with those rows."

      - alert: TidelineBatchLate
        expr: time() - max(tideline_published_until_timestamp_seconds) > 30 * 3600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The newest published day ended {{ $value | humanizeDuration }} ago"
          description: "GET /v1/runs has the error. Speed answers for the day meanwhile."

      - alert: TidelineBatchFailing
        expr: sum(increase(tideline_batch_runs_total{status="failed"}[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Batch runs keep failing
          description: "GET /v1/runs has the errors."

      - alert: TidelineStaleDays
        expr: max(tideline_published_stale_days) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} published days are stale"
          description: "The day is older than restate_within, or runs fail. Run tideline batch --stale."

      - alert: TidelineUnexplainedDrift
        expr: sum(increase(tideline_reconciliations_total{status="unexplained"}[1d])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Speed and batch differ by more than late events and snapshots explain"
          description: "Keep the output of tideline reconcile --day D --json for a bug report, and check whether anyone changed the warehouse. tideline rebuild computes both layers again."

      - alert: TidelineCacheDown
        expr: min(tideline_store_up{store="cache"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Queries go on without Redis"
          description: "Start it; an empty one will do."
