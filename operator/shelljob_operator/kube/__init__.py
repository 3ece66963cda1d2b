"""Talks to the API server, builds the objects that are sent to it, and reads the pods that come back.

Sending requests (start with `client`):

- `client` sends requests, `list_pages` parses lists, and `resources` names the kinds.
- `kubeconfig` finds the cluster and the user, `credentials` logs in, and `proxy_and_tls` sets up the connection.
- `errors` defines a failed request, and `creation_errors` classifies a refusal to create a pod or a job.

Building objects (start with `pod_builder`):

- `pod_builder` builds a job's pod, with parts from `pod_supervisor`, `pod_secrets` and `runtime_delivery`.
- `pod_patches` changes a pod that exists, and `finished_pod_limit` labels a finished pod for later deletion.
- `job_builder` builds the jobs of schedules, tasks and alerts, and `alert_delivery_builder` a delivery's template.

Reading pods (start with `pod_status`):

- `pod_status` reads a pod as an attempt, and `pod_exit` works out whether and why the pod has ended.
- `init_container_logs` decides what is kept of a failed init container's output.
- `pod_fields` has the small accessors that these modules share.
"""
