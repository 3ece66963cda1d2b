{{- define "shelljob.name" -}}
{{- ternary .Release.Name (printf "%s-shelljob" .Release.Name) (contains "shelljob" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* Cluster-wide objects need a name that no release in another namespace has. */}}
{{- define "shelljob.clusterName" -}}
{{ include "shelljob.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{/* Empty unless the chart makes something cluster-wide besides its admission policies. */}}
{{- define "shelljob.isClusterWide" -}}
{{- if or .Values.crds.install .Values.rbac.aggregate (not .Values.watchNamespaces) }}true{{ end }}
{{- end }}

{{- define "shelljob.selector" -}}
app.kubernetes.io/name: shelljob
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "shelljob.labels" -}}
{{ include "shelljob.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "shelljob.metadata" -}}
name: {{ include "shelljob.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "shelljob.labels" . | nindent 2 }}
{{- end }}

{{/* Takes a list of the root context and "operator", "sidecar" or "runtime". */}}
{{- define "shelljob.image" -}}
{{- $root := first . }}
{{- $image := get $root.Values.image (last .) }}
{{- $registry := required "Set image.registry to where you pushed the images: make push REGISTRY=..." $root.Values.image.registry }}
{{- $version := ternary (printf "@%s" $image.digest) (printf ":%s" ($root.Values.image.tag | default $root.Chart.AppVersion)) (ne $image.digest "") }}
{{- printf "%s/%s%s" (trimSuffix "/" $registry) $image.repository $version }}
{{- end }}

{{- define "shelljob.pullSecrets" -}}
{{- with .Values.image.pullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "shelljob.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "shelljob.subject" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "shelljob.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
