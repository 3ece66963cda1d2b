groups:
  - name: shelljob
    rules:
      - alert: ShellJobNoLeader
        expr: absent(shelljob_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No ShellJob operator leads, so nothing starts or stops.
      - alert: ShellJobQueueBacklog
        expr: max(shelljob_queue_depth) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The ShellJob operator is not keeping up.
      - alert: ShellJobKindUnserved
        expr: shelljob_unserved == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'The operator cannot list {{ $labels.kind }} in {{ or $labels.namespace "the cluster" }}.'
      - alert: ShellJobFailed
        # The second half catches a series' first count, which increase() cannot see.
        expr: >-
          increase(shelljob_runs_total{result="Failed"}[15m]) > 0
          or (shelljob_runs_total{result="Failed"} unless shelljob_runs_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "A job in {{ $labels.namespace }} has failed: {{ $labels.reason }}."
      - alert: ShellJobDependencyNotMet
        expr: >-
          increase(shelljob_runs_total{reason="DependencyNotMet"}[15m]) > 0
          or (shelljob_runs_total{reason="DependencyNotMet"} unless shelljob_runs_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "A job in {{ $labels.namespace }} did not run, as what it waited for ended otherwise."
      - alert: ShellJobLate
        expr: shelljob_jobs_late > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A job{{ with or $labels.schedule $labels.task }} of {{ . }}{{ end }} in {{ $labels.namespace }} is late.
      - alert: ShellJobEndHookFailed
        expr: >-
          increase(shelljob_hooks_total{hook="end", result=~"Failed|TimedOut|NotRun"}[15m]) > 0
          or (shelljob_hooks_total{hook="end", result=~"Failed|TimedOut|NotRun"} unless shelljob_hooks_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "An end hook in {{ $labels.namespace }} ended {{ $labels.result }}, so a clean-up may be missing."
      - alert: ShellCronJobFailing
        expr: shelljob_schedule_failures_in_a_row > 0
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.namespace }}/{{ $labels.schedule }} has failed, and has not succeeded since."
      - alert: ShellCronJobMissedRun
        expr: shelljob_schedule_last_missed_timestamp_seconds > shelljob_schedule_last_success_timestamp_seconds
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.namespace }}/{{ $labels.schedule }} missed a run, and has not succeeded since."
      - alert: ShellCronJobNoRecentSuccess
        expr: shelljob_schedule_success_overdue == 1
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.namespace }}/{{ $labels.schedule }} has not succeeded as often as it must."
      - alert: ShellCronJobNotReady
        expr: shelljob_schedule_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.namespace }}/{{ $labels.schedule }} is stalled or disabled."
      - alert: ShellCronJobDroppingTicks
        expr: increase(shelljob_schedule_dropped_ticks_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "Schedule {{ $labels.namespace }}/{{ $labels.schedule }} dropped a run."
      - alert: ShellTaskStalled
        expr: shelljob_task_stalled == 1
        labels: {severity: warning}
        annotations:
          summary: "The revision of task {{ $labels.namespace }}/{{ $labels.task }} has failed, or cannot run."
      - alert: ShellAlertNotDelivered
        expr: shelljob_alert_delivered == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Alert {{ $labels.namespace }}/{{ $labels.alert }} cannot deliver, so failures may go unheard."
