# Each path is given twice: for a ShellJob, and for the template of the three kinds that make jobs.
images:
  - {group: shelljob.dev, path: spec/image}
  - {group: shelljob.dev, path: spec/jobTemplate/spec/image}

nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: shelljob.dev, path: spec/scriptFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/filesFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/hooks/configMap}
      - {group: shelljob.dev, path: spec/holidays/datesFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/env/valueFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/envFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/initContainers/envFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/containers/envFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/volumes/configMap/name}
      - {group: shelljob.dev, path: spec/pod/spec/volumes/projected/sources/configMap/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/scriptFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/filesFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/hooks/configMap}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/env/valueFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/envFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/initContainers/envFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/containers/envFrom/configMapRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/volumes/configMap/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/volumes/projected/sources/configMap/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: shelljob.dev, path: spec/env/valueFrom/secretKeyRef/name}
      - {group: shelljob.dev, path: spec/envFrom/secretRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/initContainers/envFrom/secretRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/containers/env/valueFrom/secretKeyRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/containers/envFrom/secretRef/name}
      - {group: shelljob.dev, path: spec/pod/spec/imagePullSecrets/name}
      - {group: shelljob.dev, path: spec/pod/spec/volumes/secret/secretName}
      - {group: shelljob.dev, path: spec/pod/spec/volumes/projected/sources/secret/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/env/valueFrom/secretKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/envFrom/secretRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/initContainers/envFrom/secretRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/containers/env/valueFrom/secretKeyRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/containers/envFrom/secretRef/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/imagePullSecrets/name}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/volumes/secret/secretName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/volumes/projected/sources/secret/name}
      - {group: shelljob.dev, path: spec/urlsFrom/secretKeyRef/name}
  - kind: ServiceAccount
    version: v1
    fieldSpecs:
      - {group: shelljob.dev, path: spec/pod/spec/serviceAccountName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/serviceAccountName}
  - kind: PersistentVolumeClaim
    version: v1
    fieldSpecs:
      - {group: shelljob.dev, path: spec/pod/spec/volumes/persistentVolumeClaim/claimName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/volumes/persistentVolumeClaim/claimName}
  - kind: PriorityClass
    group: scheduling.k8s.io
    fieldSpecs:
      - {group: shelljob.dev, path: spec/pod/spec/priorityClassName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/pod/spec/priorityClassName}
  - kind: ShellJob
    group: shelljob.dev
    fieldSpecs:
      - {group: shelljob.dev, path: spec/after/jobName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/after/jobName}
  - kind: ShellTask
    group: shelljob.dev
    fieldSpecs:
      - {group: shelljob.dev, path: spec/after/taskName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/after/taskName}
  - kind: ShellCronJob
    group: shelljob.dev
    fieldSpecs:
      - {group: shelljob.dev, kind: ShellRequest, path: spec/cronJobName}
      - {group: shelljob.dev, path: spec/runAfter/cronJobName}
      - {group: shelljob.dev, path: spec/after/cronJobName}
      - {group: shelljob.dev, path: spec/jobTemplate/spec/after/cronJobName}

# Pods get these as a Job's do, so that a NetworkPolicy still selects them. None is part of a task's revision.
commonLabels: &labels
  - {group: shelljob.dev, kind: ShellJob, path: spec/pod/metadata/labels, create: true}
  - {group: shelljob.dev, kind: ShellCronJob, path: spec/jobTemplate/spec/pod/metadata/labels, create: true}
  - {group: shelljob.dev, kind: ShellTask, path: spec/jobTemplate/spec/pod/metadata/labels, create: true}
  - {group: shelljob.dev, kind: ShellAlert, path: spec/jobTemplate/spec/pod/metadata/labels, create: true}
templateLabels: *labels
commonAnnotations:
  - {group: shelljob.dev, kind: ShellJob, path: spec/pod/metadata/annotations, create: true}
  - {group: shelljob.dev, kind: ShellCronJob, path: spec/jobTemplate/spec/pod/metadata/annotations, create: true}
  - {group: shelljob.dev, kind: ShellTask, path: spec/jobTemplate/spec/pod/metadata/annotations, create: true}
  - {group: shelljob.dev, kind: ShellAlert, path: spec/jobTemplate/spec/pod/metadata/annotations, create: true}
