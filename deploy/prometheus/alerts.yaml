# Each alert has a section in docs/operations.md.
#
# Every process reports the backlog of its whole installation, hence max(). Installations are told
# apart by the label "namespace", if the scrape adds one.
groups:
  - name: presstime
    rules:
      - alert: PresstimeWorkOverdue
        expr: |
          max by (namespace, kind) (presstime_oldest_overdue_seconds{kind!~"deliver:.*"}) > 60
          unless on (namespace, kind) (presstime_paused == 1 or presstime_paced == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} has work that is {{ $value | humanizeDuration }} overdue."

      - alert: PresstimeNobodyWorking
        expr: max by (namespace) (presstime_pollers{role=~"leader|acting"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No poller is at work, so nothing is being published.

      - alert: PresstimeKindUnattended
        expr: |
          min by (namespace, kind) (presstime_unattended) == 1
          unless on (namespace, kind) presstime_paused == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No poller at work has {{ $labels.kind }} as it is in force, so its jobs wait."

      - alert: PresstimeFilesDiffer
        expr: min by (namespace, kind) (presstime_differs) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The file of a live poller does not have {{ $labels.kind }} as it is in force."

      # A pause does not silence it: whoever took the article down believes that it is gone.
      - alert: PresstimeStillPublic
        expr: max by (namespace, kind) (presstime_still_public_seconds) >= 60
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} has yet to remove an article that was hidden {{ $value | humanizeDuration }} ago."

      - alert: PresstimeStandbyAway
        expr: max by (namespace) (presstime_commits_awaiting_standby) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Commits are waiting for a synchronous standby, so readers see nothing new.

      - alert: PresstimeClockWentBack
        expr: max by (namespace) (presstime_clock_faults) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Schedules or reminders that stand still, as the database's clock was ahead: {{ $value }}."

      - alert: PresstimeNewsMissed
        expr: max by (namespace) (presstime_missed_news) > 0
        labels: {severity: warning}
        annotations:
          summary: "News whose time came while it was in review: {{ $value }}."

      - alert: PresstimeActingWithoutEtcd
        expr: max by (namespace) (presstime_pollers{role="acting"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A poller is working without etcd.

      - alert: PresstimeWorkParked
        expr: max by (namespace, kind) (presstime_backlog_jobs{state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} has parked jobs: {{ $value }}."

      - alert: PresstimeSinkBacklog
        expr: |
          max by (namespace, kind) (presstime_oldest_overdue_seconds{kind=~"deliver:.*"}) > 300
          unless on (namespace, kind) presstime_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} is {{ $value | humanizeDuration }} behind."

      - alert: PresstimePassesFailing
        expr: sum by (namespace, kind) (rate(presstime_pass_errors_total{kind!~"deliver:.*"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Passes of {{ $labels.kind }} keep failing."

      - alert: PresstimeLeftPaused
        expr: max by (namespace, kind) (presstime_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} has been paused for an hour."

      # The alerts above go quiet when their series are absent. This one does not.
      - alert: PresstimeNotReporting
        expr: |
          (max by (namespace) (max_over_time(presstime_database_up[1d])) unless max by (namespace) (presstime_database_up) == 1)
          or absent(presstime_database_up) unless on () max_over_time(presstime_database_up[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Presstime process is both scraped and able to read its database.
