"""The controller of tasks (ShellTasks): reads their ConfigMaps, and checks what they wait for."""

from ...api.facts import template_dependencies
from ...api.task import ShellTask
from ...api.values import Json
from ...core import revision
from ...core.job import dependencies
from ...core.job.attempt import StartProblem
from ...core.parents.decision import ObservedJobs
from ...core.parents.history_limits import HistoryLimits
from ...core.parents.task import TaskFacts, decide
from ..runtime.cache import name_of
from .context import Context
from .cycles import CycleFinder
from .missing_dependencies import missing_dependency_message
from .parent import DecisionWithTemplate, ParentController


def _awaited_tasks(parent: Json) -> list[str]:
    """Returns the names of the tasks that a task's job template lists in `after`."""
    return [entry["taskName"] for entry in template_dependencies(parent) if "taskName" in entry]


class TaskController(ParentController[ShellTask]):
    """Reconciles tasks, which make one job for each revision of their job template."""

    kind = ShellTask.kind
    model = ShellTask

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cycles = CycleFinder(self.store, _awaited_tasks, self.wake)

    async def decide(self, parent: ShellTask, body: Json, jobs: ObservedJobs) -> DecisionWithTemplate:
        """Reads the task's ConfigMaps, and returns the task's decision with a template that carries their texts.

        So a job runs the very texts that its revision was computed from, even if a ConfigMap changes meanwhile.
        """
        template = await revision.fetch_template(parent, body, self.context.config_maps_in(parent.metadata.namespace))
        missing = await self._find_missing(body, jobs)
        facts = TaskFacts(self._cycles.find(*name_of(body)), missing)
        decision = decide(parent, jobs, template, self.context.clock(), facts)
        if not isinstance(template, StartProblem):
            body = body | {"spec": {"jobTemplate": template}}
        return DecisionWithTemplate(decision, body)

    async def _find_missing(self, body: Json, jobs: ObservedJobs) -> str | None:
        """Returns a message about something absent that the task's job waits for, or None.

        A task that has no job waits for nothing, and a dependency may go once the job has copied its result.
        """
        records = (record for job in jobs.own.values() for record in job.status.after or ())
        copied = {dependencies.key_of(record) for record in records if record.result}
        return await missing_dependency_message(self.context, body, copied) if jobs.own else None

    def history_limits(self, parent: ShellTask) -> HistoryLimits | None:
        return HistoryLimits.from_spec(parent.spec) if parent.spec else None
