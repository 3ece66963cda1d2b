apiVersion: apps/v1
kind: Deployment
metadata: {name: app, annotations: {argocd.argoproj.io/sync-wave: "1"}}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          command: [sh, -c, "echo app {{ .Values.version }} >> /shared/ledger; exec sleep 9999"]
          {{- include "app.container" . | nindent 10 }}
      {{- include "app.volumes" . | nindent 6 }}
