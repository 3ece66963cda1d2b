# A worker for spot nodes. A drain or a suspend lets it finish its item; the next attempt carries on from there.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: progress
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: worker-hooks
data:
  endofrun.sh: |
    echo "$SHELLJOB_RESULT" >> "$PROGRESS/results"
    rm -f "$PROGRESS/checkpoint"
---
apiVersion: shelljob.dev/v1
kind: ShellJob
metadata:
  name: worker
spec:
  env:
    - {name: PROGRESS, value: /progress}
    - {name: ITEMS, value: "30"}
  script: |
    last=$(cat "$PROGRESS/checkpoint" 2>/dev/null || echo 0)
    echo "attempt $SHELLJOB_ATTEMPT starts after item $last"
    for item in $(seq $((last + 1)) "$ITEMS"); do
      # Not 0: with finishOnSuspend, a successful exit means that all the work is done.
      if shelljob interrupt > /dev/null; then exit 1; fi
      sleep 0.5
      echo "item $item" >> "$PROGRESS/done"
      echo "$item" > "$PROGRESS/next" && mv "$PROGRESS/next" "$PROGRESS/checkpoint"
    done
  graceTimeout: 20s
  interrupt:
    finishOnSuspend: true
  retry:
    reclaims: 20
  hooks:
    configMap: worker-hooks
  volumeMounts:
    - {name: progress, mountPath: /progress}
  pod:
    spec:
      securityContext: {fsGroup: 65532}
      tolerations:
        - {key: spot, operator: Exists}  # use your cloud's taint
      volumes:
        - name: progress
          persistentVolumeClaim: {claimName: progress}
