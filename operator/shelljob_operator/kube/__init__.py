"""Talks to the API server, builds the objects that are sent to it, and reads the pods that come back.

Sending requests (start with `client`):

- `client`: the requests, their timeouts, and the retries after a 401 or a 429.
- `list_pages`: parses a long list in little memory.
- `resources`: the kinds that are read and written, and owner references.
- `kubeconfig`: which file, context, cluster, user and namespace are used.
- `credentials`: logging in, by token, certificate, OIDC or exec plugin. A script's secrets are in `pod_secrets`.
- `proxy_and_tls`: the HTTP proxy and the certificates.
- `errors`: the exception for any failed request.
- `creation_errors`: whether a refused pod or job means a full quota, an invalid spec or an admission policy.

Building objects (start with `pod_builder`):

- `pod_builder`: a pod's labels, annotations, containers and security defaults.
- `pod_supervisor`: the command, variables and volumes that start the supervisor in that pod. A `SHELLJOB_*` variable
  whose value only the pod knows (the downward API) belongs here. Most others are in `core/job/plans`.
- `pod_secrets`: which variables and mounted files the supervisor is told are secret. The sidecar does the masking.
- `supervisor_volume`: the image volume or init container that brings the supervisor into a user's image, as the chart's
  `runtime.delivery` says.
- `pod_patches`: the changes to a pod that exists, such as a request to stop.
- `finished_pod_limit`: how much room finished pods may take on a node, and the label by which they are counted.
- `job_builder`: the labels, annotations and finalizers of a job that a schedule, task or alert creates.
- `alert_delivery_builder`: the command, timeouts and resources of the job that sends an alert's messages.

Reading pods (start with `pod_status`):

- `pod_status`: whether a pod has started, and what keeps it from starting, such as a missing image.
- `pod_exit`: whether and why a pod has ended, such as an eviction. `core.job.endings` weighs that against the report.
- `init_container_logs`: what is kept of a failed init container's output.
- `pod_fields`: the small accessors that these modules share.
"""
