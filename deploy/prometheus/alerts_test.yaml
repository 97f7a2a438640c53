# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: overdue work alerts once, unless it is paused or a delivery
    interval: 1m
    input_series:
      - {series: 'presstime_oldest_overdue_seconds{kind="publish", pod="a"}', values: 0 0 90 150}
      - {series: 'presstime_oldest_overdue_seconds{kind="publish", pod="b"}', values: 0 0 90 150}
      - {series: 'presstime_oldest_overdue_seconds{kind="takedown", pod="a"}', values: 900x70}
      - {series: 'presstime_paused{kind="takedown", pod="a"}', values: 1x70}
      - {series: 'presstime_paused{kind="publish", pod="a"}', values: 0x70}
      - {series: 'presstime_oldest_overdue_seconds{kind="deadline:purge", pod="a"}', values: 900x70}
      - {series: 'presstime_paced{kind="deadline:purge", pod="a"}', values: 1x70}
      - {series: 'presstime_oldest_overdue_seconds{kind="deliver:site", pod="a"}', values: 200x70}
    alert_rule_test:
      - {eval_time: 2m, alertname: PresstimeWorkOverdue}
      - eval_time: 3m
        alertname: PresstimeWorkOverdue
        exp_alerts:
          - exp_labels: {severity: critical, kind: publish}
            exp_annotations: {summary: "publish has work that is 2m 30s overdue."}
      - {eval_time: 30m, alertname: PresstimeSinkBacklog}
      - {eval_time: 59m, alertname: PresstimeLeftPaused}
      - eval_time: 61m
        alertname: PresstimeLeftPaused
        exp_alerts:
          - exp_labels: {severity: warning, kind: takedown}
            exp_annotations: {summary: "takedown has been paused for an hour."}

  - name: standbys alone are nobody, and an acting replica is somebody
    interval: 1m
    input_series:
      - {series: 'presstime_pollers{namespace="idle", role="leader"}', values: 1 0 1 0x9}
      - {series: 'presstime_pollers{namespace="idle", role="acting"}', values: 0x12}
      - {series: 'presstime_pollers{namespace="idle", role="standby"}', values: 2x12}
      - {series: 'presstime_pollers{namespace="cut-off", role="leader"}', values: 0x12}
      - {series: 'presstime_pollers{namespace="cut-off", role="acting"}', values: 1x12}
    alert_rule_test:
      - {eval_time: 3m, alertname: PresstimeNobodyWorking}
      - eval_time: 4m
        alertname: PresstimeNobodyWorking
        exp_alerts:
          - exp_labels: {severity: critical, namespace: idle}
            exp_annotations: {summary: "No poller is at work, so nothing is being published."}
      - {eval_time: 4m, alertname: PresstimeActingWithoutEtcd}
      - eval_time: 5m
        alertname: PresstimeActingWithoutEtcd
        exp_alerts:
          - exp_labels: {severity: warning, namespace: cut-off}
            exp_annotations: {summary: "A poller is working without etcd."}

  - name: an article that is still public after a minute alerts, even under a pause
    interval: 1m
    input_series:
      - {series: 'presstime_still_public_seconds{kind="deliver:site"}', values: 0 59 119 0}
      - {series: 'presstime_paused{kind="deliver:site"}', values: 1x4}
    alert_rule_test:
      - {eval_time: 1m, alertname: PresstimeStillPublic}
      - eval_time: 2m
        alertname: PresstimeStillPublic
        exp_alerts:
          - exp_labels: {severity: critical, kind: "deliver:site"}
            exp_annotations: {summary: "deliver:site has yet to remove an article that was hidden 1m 59s ago."}
      - {eval_time: 3m, alertname: PresstimeStillPublic}

  - name: parked work alerts, and retrying work does not
    interval: 1m
    input_series:
      - {series: 'presstime_backlog_jobs{kind="publish", state="failed"}', values: 3x6 0}
      - {series: 'presstime_backlog_jobs{kind="takedown", state="retrying"}', values: 5x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: PresstimeWorkParked
        exp_alerts:
          - exp_labels: {severity: warning, kind: publish}
            exp_annotations: {summary: "publish has parked jobs: 3."}
      - {eval_time: 7m, alertname: PresstimeWorkParked}

  - name: news that missed its time alerts until someone acts
    interval: 1m
    input_series:
      - {series: presstime_missed_news, values: 0 2 0}
    alert_rule_test:
      - eval_time: 1m
        alertname: PresstimeNewsMissed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "News whose time came while it was in review: 2."}
      - {eval_time: 2m, alertname: PresstimeNewsMissed}

  - name: a sink that falls behind
    interval: 1m
    input_series:
      - {series: 'presstime_oldest_overdue_seconds{kind="deliver:search"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: PresstimeSinkBacklog}
      - eval_time: 11m
        alertname: PresstimeSinkBacklog
        exp_alerts:
          - exp_labels: {severity: warning, kind: "deliver:search"}
            exp_annotations: {summary: "deliver:search is 11m 0s behind."}
      - {eval_time: 11m, alertname: PresstimeWorkOverdue}

  - name: passes that keep failing alert, and a short outage does not
    interval: 1m
    input_series:
      - {series: 'presstime_pass_errors_total{kind="prune"}', values: 0+30x20}
      - {series: 'presstime_pass_errors_total{kind="publish"}', values: 0 30x20}
    alert_rule_test:
      - eval_time: 12m
        alertname: PresstimePassesFailing
        exp_alerts:
          - exp_labels: {severity: warning, kind: prune}
            exp_annotations: {summary: "Passes of prune keep failing."}

  - name: one process that reports is enough
    interval: 1m
    input_series:
      - {series: 'presstime_database_up{pod="a"}', values: 0x10}
      - {series: 'presstime_database_up{pod="b"}', values: 1x5 0x4}
    alert_rule_test:
      - {eval_time: 5m, alertname: PresstimeNotReporting}
      - eval_time: 9m
        alertname: PresstimeNotReporting
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Presstime process is both scraped and able to read its database."}
      - eval_time: 30m
        alertname: PresstimeNotReporting
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Presstime process is both scraped and able to read its database."}

  - name: an installation that vanishes alerts while another reports
    interval: 1m
    input_series:
      - {series: 'presstime_database_up{namespace="gone"}', values: 1x5 stale}
      - {series: 'presstime_database_up{namespace="well"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: PresstimeNotReporting}
      - eval_time: 9m
        alertname: PresstimeNotReporting
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gone}
            exp_annotations: {summary: "No Presstime process is both scraped and able to read its database."}

  - name: nothing was ever scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: PresstimeNotReporting
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Presstime process is both scraped and able to read its database."}

  - name: a kind that no poller has alerts, unless a rolling update brings it back or it is paused
    interval: 1m
    input_series:
      - {series: 'presstime_unattended{kind="deadline:remind", pod="a"}', values: 1x5}
      - {series: 'presstime_unattended{kind="deadline:purge", pod="a"}', values: 0 1 0 1 0 0}
      - {series: 'presstime_unattended{kind="schedule:old", pod="a"}', values: 1x5}
      - {series: 'presstime_paused{kind="schedule:old", pod="a"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: PresstimeKindUnattended
        exp_alerts:
          - exp_labels: {severity: critical, kind: "deadline:remind"}
            exp_annotations: {summary: "No poller at work has deadline:remind as it is in force, so its jobs wait."}

  - name: files that stay different alert, and a rollout does not
    interval: 1m
    input_series:
      - {series: 'presstime_differs{kind="deadline:purge", pod="a"}', values: 1x20}
      - {series: 'presstime_differs{kind="deliver:site", pod="a"}', values: 1x5 0x15}
    alert_rule_test:
      - eval_time: 16m
        alertname: PresstimeFilesDiffer
        exp_alerts:
          - exp_labels: {severity: warning, kind: "deadline:purge"}
            exp_annotations: {summary: "The file of a live poller does not have deadline:purge as it is in force."}

  - name: a standby that stays away alerts, and one that was only restarted does not
    interval: 1m
    input_series:
      - {series: 'presstime_commits_awaiting_standby{pod="a"}', values: 0 2 0 1 3}
      - {series: 'presstime_commits_awaiting_standby{pod="b"}', values: 0x4}
    alert_rule_test:
      - {eval_time: 1m, alertname: PresstimeStandbyAway}
      - eval_time: 4m
        alertname: PresstimeStandbyAway
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Commits are waiting for a synchronous standby, so readers see nothing new."}

  - name: a clock that went back alerts, unless it soon catches up
    interval: 1m
    input_series:
      - {series: 'presstime_clock_faults{pod="a"}', values: 1 1 0 2 2 2}
    alert_rule_test:
      - {eval_time: 1m, alertname: PresstimeClockWentBack}
      - eval_time: 5m
        alertname: PresstimeClockWentBack
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Schedules or reminders that stand still, as the database's clock was ahead: 2."}
