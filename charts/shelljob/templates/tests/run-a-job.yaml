{{- $name := printf "%s-test" (include "shelljob.name" .) }}
{{- $namespace := first .Values.watchNamespaces | default .Release.Namespace }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- $spec := dict "script" "echo ShellJob works" "ttlAfterFinished" "10m" }}
{{- $job := dict "apiVersion" "shelljob.dev/v1" "kind" "ShellJob" "metadata" (dict "generateName" (printf "%s-" $name)) "spec" $spec }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, annotations: {{ toJson $first }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}, namespace: {{ quote $namespace }}, annotations: {{ toJson $first }}}
rules:
  - {apiGroups: [shelljob.dev], resources: [shelljobs], verbs: [create, get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}, namespace: {{ quote $namespace }}, annotations: {{ toJson $first }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: v1
kind: Pod
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, annotations: {{ toJson $hook }}}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "shelljob.pullSecrets" . | nindent 2 }}
  containers:
    - name: test
      image: {{ include "shelljob.image" (list . "operator") }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [sh, -c, 'echo "$JOB" | shelljob run -n {{ $namespace }} -']
      env:
        - {name: JOB, value: {{ toJson $job | quote }}}
      {{- include "shelljob.restricted" . | nindent 6 }}
