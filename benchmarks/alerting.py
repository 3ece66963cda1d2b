"""From a failure to its message."""

import re
import time

from benchmarks.figures import Line, at_most, samples
from benchmarks.workloads import create, create_all, namespace, shell_job
from shelljob_operator.api.values import time_of
from shelljob_operator.kube.resources import ALERTS
from tests.cluster.alerting import alert, inbox_on_the_node, secret, watch_with
from tests.support import until


def first_message():
    def measure():
        # Each has an alert of its own, since one that has just sent several messages waits before the next.
        watch_with(ns, secret(inbox.webhook_url), alert())
        name = create(ns, *shell_job("exit 1"))
        (message,) = until(lambda: [one for one in inbox.messages() if name in one["message"]])
        ns.await_fields("ops", ALERTS, reason="Idle")
        ns.kubectl("delete", "shellalert/ops")
        return message["arrived"] - time_of(ns.status(name)["finishTime"])

    with namespace() as ns, inbox_on_the_node(ns) as inbox:
        ours = samples([measure() for _ in range(5)])
    yield at_most("A script's failure to its message at a webhook", ours, 3)


def thousand_failures():
    """They fail for want of a ConfigMap, and so need no pods."""

    def counts():
        found = [re.search(r": (\d+) Failed", message["title"]) for message in inbox.messages()]
        return [int(one[1]) if one else 1 for one in found]  # a single failure's title has its name instead

    missing = {"scriptFrom": {"configMapKeyRef": {"name": "missing", "key": "x"}}, "startTimeout": "1s"}
    with namespace() as ns, inbox_on_the_node(ns) as inbox:
        watch_with(ns, secret(inbox.webhook_url), alert())
        start = time.time()
        create_all(ns, [shell_job(None, **missing) for _ in range(1000)])
        until(lambda: sum(counts()) >= 1000, 400, counts, every=1)
        ns.await_fields("ops", ALERTS, reason="Idle", seen=[])
        told, seconds = counts(), inbox.messages()[-1]["arrived"] - start
    ours = f"{len(told)} deliveries in {seconds:.0f} s, whose counts add up to {sum(told):,}"
    met = len(told) <= 10 and sum(told) == 1000
    yield Line("1,000 failures at once", ours, target="at most 10, adding up to 1,000", met=met)
