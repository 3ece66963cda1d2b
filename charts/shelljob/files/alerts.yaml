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
      - alert: ShellJobEndHookFailed
        # The second half catches a series' first count, which increase() cannot see.
        expr: >-
          increase(shelljob_hooks_total{hook="end", result=~"Failed|TimedOut|NotRun"}[15m]) > 0
          or (shelljob_hooks_total{hook="end", result=~"Failed|TimedOut|NotRun"} unless shelljob_hooks_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "An end hook in {{ $labels.namespace }} ended {{ $labels.result }}, so a clean-up may be missing."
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
