"""The operator's process, which watches the cluster and applies the decisions of `core` to it.

- `operator`: wires the parts together, shuts them down, and serves /healthz. Start here.
- `main`: the entry point, with the flags and the log's format.
- `controllers/`: for each kind, what is watched and which requests are sent. The rules themselves are in `core`.
- `runtime/`: what every controller runs on: the informer, the cache, the work queue and the leader election.
- `pod_maker`: sends the request for a pod, and falls back from an image volume to an init container. The pod's
  manifest is built in `kube.pod_builder`.
- `recorder`: posts Kubernetes Events. Their wording comes from `core.notices` and `core.parents`.
- `metrics`: the counters and histograms, such as finished jobs and API errors.
- `state_metrics`: the metrics that are read from the cache, such as those of each schedule, task, alert and lock.
"""
