# A nightly load. Exit code 75 is retried until the source is back; 93 needs a person, so the hook disables the schedule.
apiVersion: v1
kind: ConfigMap
metadata:
  name: load-hooks
data:
  nightly-load_startofrun.sh: |
    echo "checking the source for $SHELLJOB_SCHEDULED_TIME"
  nightly-load_endofrun.sh: |
    echo "$1 (run type $3) ended with exit code $2"
    if [ "$2" = 93 ]; then
      shelljob --token "$4" disable
    fi
---
apiVersion: shelljob.dev/v1
kind: ShellCronJob
metadata:
  name: nightly-load
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  startingDeadline: 4h
  disableAfterFailures: 3
  jobTemplate:
    spec:
      script: |
        rows=$(seq 1200 | wc -l)  # your load goes here
        shelljob output rows "$rows"
      totalTimeout: 6h
      retry:
        transientExitCodes: [75]
        fatalExitCodes: [93]
        limit: 1
      hooks:
        configMap: load-hooks
