# A script with both hooks. Stop it with Ctrl-C or `kubectl delete` and see the trap and the end hook run.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello-hooks
data:
  startofrun.sh: |
    echo "start hook: $1 is about to run"
  endofrun.sh: |
    echo "end hook: $1 ended with exit code $2 ($SHELLJOB_REASON)"
---
apiVersion: shelljob.dev/v1
kind: ShellJob
metadata:
  name: hello
spec:
  hooks:
    configMap: hello-hooks
  script: |
    trap 'echo "cleaning up"' EXIT
    for step in 1 2 3; do
      echo "step $step of 3"
      sleep 1
    done
    shelljob output steps 3
