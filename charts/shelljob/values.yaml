image:
  # Required: where you pushed the two images, such as registry.example.com/team.
  registry: ""
  # Default: the chart's appVersion. A digest takes the tag's place.
  tag: ""
  pullPolicy: IfNotPresent
  operator: {repository: shelljob-operator, digest: ""}
  sidecar: {repository: shelljob-sidecar, digest: ""}
  # Names of pull secrets. Every job's pod pulls the sidecar image, so they must exist in each job's namespace too.
  pullSecrets: []

# The namespaces to serve, each through a Role. Empty: all of them, through a ClusterRole.
watchNamespaces: []

crds:
  # They are upgraded with the chart and outlive an uninstall. Turn this off for a second release in one cluster.
  install: true

rbac:
  # Add ShellJobs to the built-in view, edit and admin roles. This makes two ClusterRoles.
  aggregate: true

# One leads; the others stand by.
replicas: 2
logLevel: info
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: prefer different nodes.
affinity: {}
podLabels: {}
podAnnotations: {}

# Both of these need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
