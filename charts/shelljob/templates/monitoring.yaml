apiVersion: v1
kind: Service
metadata: {{- include "shelljob.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "shelljob.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "shelljob.metadata" . | nindent 2 }}
  {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "shelljob.selector" . | nindent 6 }}
  endpoints:
    # So that `namespace` stays the job's, not the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "shelljob.metadata" . | nindent 2 }}
  {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "shelljob.metadata" . | nindent 2 }}
  {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  shelljob.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
