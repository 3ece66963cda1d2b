# A whole night: a dump, an export for each tenant in a table, and a report after both. One alert covers them all.
#
#   kubectl create secret generic database --from-literal=PGHOST=... --from-literal=PGUSER=... \
#     --from-literal=PGPASSWORD=... --from-literal=PGDATABASE=...
#   kubectl create secret generic alerts --from-literal=urls=https://...
#
# If some tenants fail, the alert names them, and the report waits. Mend the cause and run `shelljob rerun` on the job
# that the alert names. Only those tenants are exported again, and the report then runs by itself.
#
# PGOPTIONS has the server end a stopped client's query. Leave it out behind PgBouncer, and before PostgreSQL 14.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dumps
spec:
  accessModes: [ReadWriteOnce]    # with more than one node: ReadWriteMany
  resources:
    requests: {storage: 10Gi}
---
apiVersion: shelljob.dev/v1
kind: ShellCronJob
metadata:
  name: dump
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      image: postgres:17
      env:
        - {name: PGOPTIONS, value: -c client_connection_check_interval=1s}
      envFrom:
        - secretRef: {name: database}
      script: |
        file=/dumps/$SHELLJOB_NAME.dump
        trap 'rm -f "$file.partial"' EXIT
        pg_dump --format=custom --file="$file.partial"
        mv "$file.partial" "$file"
        shelljob output file "$file"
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
  name: export
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      image: postgres:17
      env:
        - {name: PGOPTIONS, value: -c client_connection_check_interval=1s}
      envFrom:
        - secretRef: {name: database}
      forEach:
        itemsScript: |
          shelljob output folder "/dumps/$SHELLJOB_SCHEDULED_TIME"
          psql -Atc 'select name from tenants order by name'
        parallelism: 4
      # Each tenant has a schema of its name. psql quotes :"tenant", so the name stays a name.
      script: |
        mkdir -p "/dumps/$SHELLJOB_SCHEDULED_TIME"
        file=/dumps/$SHELLJOB_SCHEDULED_TIME/${1//\//_}.csv
        trap 'rm -f "$file.partial"' EXIT
        psql -v ON_ERROR_STOP=1 -v tenant="$1" --csv -o "$file.partial" <<< 'select * from :"tenant".orders'
        mv "$file.partial" "$file"
      timeout: 30m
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
  name: report
spec:
  schedule: "0 6 * * *"
  expectSuccessEvery: 36h
  jobTemplate:
    spec:
      after:
        - {cronJobName: dump, within: 12h}
        - {cronJobName: export, within: 12h}
      requiredInputs: [file, folder]
      script: |
        echo "the dump has $(wc -c < "$SHELLJOB_INPUT_file") bytes"
        shelljob output tenants "$(find "$SHELLJOB_INPUT_folder" -name '*.csv' | wc -l)"
      volumeMounts:
        - {name: dumps, mountPath: /dumps}
      pod:
        spec:
          volumes:
            - name: dumps
              persistentVolumeClaim: {claimName: dumps}
---
apiVersion: shelljob.dev/v1
kind: ShellAlert
metadata:
  name: night
spec:
  urlsFrom:
    secretKeyRef: {name: alerts, key: urls}
  logLines: 5    # without this, the message gives the tenants' places in the list, and not their names
