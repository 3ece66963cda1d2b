{{- if .Values.rbac.aggregate }}
{{- $kinds := "shelljobs, shellcronjobs, shelltasks, shellalerts, shellrequests" }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "shelljob.clusterName" $ }}:{{ $role }}
  labels:
    {{- include "shelljob.labels" $ | nindent 4 }}
    {{- range uniq (list $role "edit" "admin") }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  - {apiGroups: [shelljob.dev], resources: [{{ $kinds }}], verbs: [{{ $verbs }}]}
{{- end }}
---
# Bind this in a namespace to let someone start its selfService schedules, and nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "shelljob.name" . }}-runner
  labels: {{- include "shelljob.labels" . | nindent 4 }}
rules:
  - {apiGroups: [shelljob.dev], resources: [{{ $kinds }}], verbs: [get, list, watch]}
  - {apiGroups: [shelljob.dev], resources: [shellrequests], verbs: [create]}
---
# A role of its own, because it covers every pod of the namespace, and logs are not masked.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "shelljob.name" . }}-logs
  labels: {{- include "shelljob.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
