{{- /* Helm waits for no custom resource that is a hook. Argo CD, which also obeys Helm's annotations, does. */}}
{{- if and (include "shelljob.isClusterWide" .) (dig "admissionPolicy" "enabled" true .Values.AsMap) }}
{{- $name := printf "%s.%s.helm-hooks" (include "shelljob.name" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "shelljob.labels" . | nindent 4 }}
spec:
  # A fault in this policy must not keep anyone from running a job.
  failurePolicy: Ignore
  matchConstraints:
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
    resourceRules:
      - {apiGroups: [shelljob.dev], apiVersions: ["*"], resources: ["*"], operations: [CREATE]}
  matchConditions:
    - name: is-a-hook
      expression: has(object.metadata.annotations) && 'helm.sh/hook' in object.metadata.annotations
  validations:
    # Such as helm, Flux's helm-controller and terraform-provider-helm.
    - expression: "!has(dyn(request.options).fieldManager) || !dyn(request.options).fieldManager.contains('helm')"
      messageExpression: >-
        'Helm does not wait for a ' + request.kind.kind + ' that is a hook, so a failure would not stop the deploy. ' +
        'Make the hook a Job around `shelljob run`, as `shelljob convert` does; or drop helm.sh/hook, use a ShellTask and deploy with --wait'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "shelljob.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
