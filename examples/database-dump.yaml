# A nightly dump, a check of each dump, and a weekly vacuum. The lock keeps them apart, manual runs included:
#
#   kubectl create secret generic database --from-literal=PGHOST=... --from-literal=PGUSER=... \
#     --from-literal=PGPASSWORD=... --from-literal=PGDATABASE=...
#   shelljob trigger dump --follow
#
# PGOPTIONS has the server end a stopped client's query. Leave it out behind PgBouncer, and before PostgreSQL 14.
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
  # This runs however the run ended, even after an OOM kill, and before the lock is released.
  endofrun.sh: |
    rm -f "/dumps/$SHELLJOB_NAME.partial"
---
apiVersion: shelljob.dev/v1
kind: ShellCronJob
metadata:
  name: dump
spec:
  schedule: "30 2 * * *"
  jobTemplate:
    spec:
      image: postgres:17
      env:
        - {name: PGOPTIONS, value: -c client_connection_check_interval=1s}
      envFrom:
        - secretRef: {name: database}
      script: |
        pg_dump --format=custom --file="/dumps/$SHELLJOB_NAME.partial"
        file=$(date -u +%Y%m%dT%H%M%SZ)-$SHELLJOB_NAME.dump
        mv "/dumps/$SHELLJOB_NAME.partial" "/dumps/$file"
        shelljob output file "$file"
      locks:
        - name: database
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
---
apiVersion: shelljob.dev/v1
kind: ShellCronJob
metadata:
  name: verify
spec:
  runAfter: {cronJobName: dump}
  jobTemplate:
    spec:
      image: postgres:17
      env:
        - {name: PGOPTIONS, value: -c client_connection_check_interval=1s}
      envFrom:
        - secretRef: {name: database}
      script: |
        dropdb --if-exists dump_check
        createdb dump_check
        trap 'dropdb dump_check' EXIT
        pg_restore --exit-on-error --dbname=dump_check "/dumps/$SHELLJOB_INPUT_file"
        shelljob output tables "$(psql -At -d dump_check -c 'select count(*) from pg_stat_user_tables')"
      locks:
        - name: database
      timeout: 2h
      volumeMounts:
        - {name: dumps, mountPath: /dumps}
      pod:
        spec:
          volumes:
            - name: dumps
              persistentVolumeClaim: {claimName: dumps}
---
apiVersion: shelljob.dev/v1
kind: ShellCronJob
metadata:
  name: vacuum
spec:
  schedule: "0 3 * * SUN"
  jobTemplate:
    spec:
      image: postgres:17
      env:
        - {name: PGOPTIONS, value: -c client_connection_check_interval=1s}
      envFrom:
        - secretRef: {name: database}
      command: [psql, -c, vacuum analyze]
      locks:
        - name: database
      timeout: 1h
