"""The operator's process, which watches the cluster and applies the decisions of `core` to it.

- `main` is the entry point, and `operator` wires the parts together. Start with `operator`.
- `controllers` has the reconcile of each kind.
- `runtime` has what every controller runs on: the informer, the cache, the work queue and the lease.
- `pod_maker` creates pods, and `recorder` posts Events.
- `metrics` counts what happens, and `state_metrics` reads metrics from the cache.
"""
