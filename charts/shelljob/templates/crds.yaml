{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.json" }}
---
{{ $.Files.Get $path | fromJson | toYaml }}
{{- end }}
{{- end }}
