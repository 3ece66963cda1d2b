apiVersion: v1
kind: ServiceAccount
metadata: {{- include "shelljob.metadata" . | nindent 2 }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := ternary "Role" "ClusterRole" (ne $namespace "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "shelljob.clusterName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "shelljob.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [shelljob.dev], resources: [shelljobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [shelljob.dev], resources: [shellcronjobs, shelltasks], verbs: [get, list, watch, patch]}
  - {apiGroups: [shelljob.dev], resources: [shellalerts], verbs: [get, list, watch]}
  # Only a dry run creates one, to learn whether the API server refuses a request under a false name.
  - {apiGroups: [shelljob.dev], resources: [shellrequests], verbs: [get, list, watch, create, patch, delete]}
  - apiGroups: [shelljob.dev]
    resources: [shelljobs/status, shellcronjobs/status, shelltasks/status, shellalerts/status, shellrequests/status]
    verbs: [update]
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # The list that a group's itemsScript prints is read from its pod's log.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # A group with large files creates one ConfigMap for the pods of all its items.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
  # To cancel a namespace's jobs in place before its deletion takes their pods.
  - {apiGroups: [""], resources: [namespaces], verbs: [{{ ternary "get" "list, watch" (ne $namespace "") }}]}
  {{- if $.Values.image.pullSecrets }}
  # A pod that names our pull secrets would lose its account's.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  {{- end }}
  # Only an Event says why a volume cannot be mounted.
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "shelljob.clusterName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "shelljob.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "shelljob.clusterName" $ }}
{{ include "shelljob.subject" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "shelljob.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "shelljob.name" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "shelljob.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "shelljob.name" . }}}
{{ include "shelljob.subject" . }}
