"""The machinery that every controller runs on, as controller-runtime is for an operator in Go.

The supervisor's runtime, which is its Python interpreter, is not here: see `kube.supervisor_volume`.

- `informer`: keeps the cache current through lists and watches, and notices a stuck watch. Start here.
- `kopf_watches`: kopf's watches, with their timeouts.
- `cache`: the stored objects, their indexes, and the listeners by which controllers hear of a change.
- `packing`: what is dropped from an object, or kept as bytes, on its way into the cache.
- `queue`: the work queue: the order of reconciles, how many run at once, their rate limit, and retries after an error.
- `lease`: the election of the one replica that does all this.
"""
