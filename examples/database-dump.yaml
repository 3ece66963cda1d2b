# A dump under a lock. However the run ends, no half-written dump is kept and the lock is released.
#
#   kubectl create secret generic database --from-literal=PGHOST=... --from-literal=PGUSER=... \
#     --from-literal=PGPASSWORD=... --from-literal=PGDATABASE=...
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dumps
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dump-hooks
data:
  startofrun.sh: |
    mkdir "$DUMPS/lock" || { echo "another dump holds the lock" >&2; exit 1; }
  endofrun.sh: |
    # This runs even after an OOM kill, perhaps twice. It releases only a lock that this run took.
    if [ "$SHELLJOB_START_HOOK" = Succeeded ]; then
      rm -rf "$DUMPS/partial.sql.gz" "$DUMPS/lock"
    fi
---
apiVersion: shelljob.dev/v1
kind: ShellJob
metadata:
  name: dump
spec:
  image: postgres:17
  envFrom:
    - secretRef: {name: database}
  env:
    - {name: DUMPS, value: /dumps}
  script: |
    pg_dump | gzip > "$DUMPS/partial.sql.gz"
    name=$(date -u +%Y%m%dT%H%M%SZ).sql.gz
    mv "$DUMPS/partial.sql.gz" "$DUMPS/$name"
    shelljob output file "$name"
  timeout: 2h
  retry: {limit: 2, delay: 1m}
  hooks:
    configMap: dump-hooks
  volumeMounts:
    - {name: dumps, mountPath: /dumps}
  pod:
    spec:
      volumes:
        - name: dumps
          persistentVolumeClaim: {claimName: dumps}
