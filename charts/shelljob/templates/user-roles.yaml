{{- if .Values.rbac.aggregate }}
{{- /* Kubernetes folds view into edit, and edit into admin. */}}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "shelljob.clusterName" $ }}:{{ $role }}
  labels:
    {{- include "shelljob.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [shelljob.dev], resources: [shelljobs, shellcronjobs], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
