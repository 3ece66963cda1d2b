"""The machinery that every controller runs on, as controller-runtime is for an operator in Go.

Start with `informer`, which keeps the `cache` current through lists and `kopf_watches`. `packing` shrinks each object
on its way into the cache. The controllers listen to the cache and add keys to the work `queue`, which calls their
reconciles. `lease` elects the one replica that does all this.
"""
