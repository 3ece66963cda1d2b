"""A group on this machine: keeps the jobs of its items, and tells the group and each item about the other."""

import json
import time
import uuid
from dataclasses import replace
from functools import partial

from shelljob_sidecar.protocol.report import as_printable

from ..api import names
from ..api.job import ShellJob
from ..api.job_spec import JobSpec
from ..api.job_status import JobStatus
from ..api.values import DAY, Json, time_text
from ..core.job import item_jobs
from ..core.job.decision import JobFacts
from ..core.job.group_facts import ItemFacts, ItemState
from ..core.job.item import GroupOrders
from .local_job import AT_ONCE, LocalJob, OnChange, wake_time_of
from .supervisor_process import Host

_SHOWN_ITEM_LENGTH = 60  # keeps a line of progress short


class LocalGroup(LocalJob):
    """A job with `forEach`, and the jobs of its active items. Its own processes run only its `itemsScript`."""

    def __init__(self, job: ShellJob, facts: JobFacts, host: Host, on_change: OnChange) -> None:
        """Sets the group's `parallelism` to 1, as its items share a terminal and a working directory."""
        assert job.spec.for_each
        spec = job.spec.model_copy(update={"for_each": job.spec.for_each.model_copy(update={"parallelism": 1})})
        super().__init__(replace(job, spec=spec), facts, host, on_change)
        self._items: dict[int, LocalJob] = {}  # by index

    def step(self) -> float:
        """Carries out one decision for each active item and then one for the group, and returns the next wake time."""
        body, old_status = self._as_stored(), self.job.status
        wake_times = []
        for item in self._items.values():
            item.facts = replace(item.facts, group=GroupOrders.of(body, item.job))
            wake_times.append(item.step())
        states = {index: ItemState.of({"status": item.job.status.to_json()}) for index, item in self._items.items()}
        # An item's job is forgotten as soon as it is counted, so every surplus job has been deleted.
        deleted = old_status.group.surplus if old_status.group else ()
        self.facts = replace(self.facts, items=ItemFacts(states, deleted))
        decision = self._carry_out_decision()
        active = decision.status.group.active if decision.status.group else ()
        self._items = {index: item for index, item in self._items.items() if index in active}
        if decision.items.create:
            for index, manifest in item_jobs.build(self.job, body["spec"], decision.items.create).items():
                self._items[index] = self._create_item(index, manifest)
        # The items obey the group's status, so they must hear of a change.
        return AT_ONCE if decision.status != old_status else min([wake_time_of(decision), *wake_times])

    def _as_stored(self) -> Json:
        """Returns the group as the JSON that an API server would hold."""
        job = self.job
        return {"metadata": job.metadata.to_json(), "spec": _as_manifest(job.spec), "status": job.status.to_json()}

    def _create_item(self, index: int, manifest: Json) -> LocalJob:
        """Returns the job of an item, with the metadata that an API server would add to its manifest."""
        metadata = manifest["metadata"] | {"uid": str(uuid.uuid4()), "creationTimestamp": time_text(time.time())}
        job = ShellJob.load(manifest | {"metadata": metadata})
        text = job.metadata.annotations.get(names.ITEM_ANNOTATION)
        label = f"item {index}" + (f" ({as_printable(text[:_SHOWN_ITEM_LENGTH])})" if text else "")
        return LocalJob(job, JobFacts(), self._host, partial(self._report_item_change, label))

    def _report_item_change(self, label: str, old: JobStatus, new: JobStatus) -> None:
        """Passes on the change of an item's status, with a message that says which item it is about."""
        self._on_change(old, new.model_copy(update={"message": ": ".join(filter(None, (label, new.message)))}))


def _as_manifest(spec: JobSpec) -> Json:
    """Returns a spec as a manifest gives it, without the fields `pod` and `resources`, which a local run ignores."""
    text = spec.model_dump_json(by_alias=True, exclude_none=True, exclude={"pod", "resources"})
    # The model holds durations as floats, which a manifest may not. The only other float is the retry's factor.
    fields: Json = json.loads(text, parse_float=_as_duration)
    fields["retry"]["factor"] = spec.retry.factor
    return fields


def _as_duration(seconds: str) -> str:
    """Returns a number of seconds as a duration. Days are split off, as each amount may have only eight digits."""
    days, rest = divmod(float(seconds), DAY)
    return f"{days:.0f}d{rest:.3f}s"
