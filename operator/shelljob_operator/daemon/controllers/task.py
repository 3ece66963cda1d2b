"""The controller of tasks (ShellTasks): reads their ConfigMaps, and checks the other tasks that they wait for."""

from ...api.task import ShellTask
from ...api.values import Json
from ...core import revision
from ...core.job.attempt import StartProblem
from ...core.parents.decision import ObservedJobs
from ...core.parents.history_limits import HistoryLimits
from ...core.parents.task import TaskFacts, decide
from ..runtime.cache import Store, name_of
from .context import Context
from .cycles import CycleFinder
from .parent import DecisionWithTemplate, ParentController


def _awaited_tasks(parent: Json) -> list[str]:
    """Returns the names of the tasks that a schedule's or task's job template lists in `after`."""
    dependencies = parent.get("spec", {}).get("jobTemplate", {}).get("spec", {}).get("after", ())
    return [dependency["taskName"] for dependency in dependencies if "taskName" in dependency]


def missing_task_message(parent: Json, tasks: Store) -> str | None:
    """Returns a status message if a schedule's or task's job template waits for a task that does not exist."""
    missing = [name for name in _awaited_tasks(parent) if not tasks.get(name_of(parent)[0], name)]
    return f"spec.jobTemplate.spec.after: task {missing[0]} does not exist" if missing else None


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
        facts = TaskFacts(self._cycles.find(*name_of(body)), missing_task_message(body, self.store))
        decision = decide(parent, jobs, template, self.context.clock(), facts)
        if not isinstance(template, StartProblem):
            body = body | {"spec": {"jobTemplate": template}}
        return DecisionWithTemplate(decision, body)

    def history_limits(self, parent: ShellTask) -> HistoryLimits | None:
        return HistoryLimits.from_spec(parent.spec) if parent.spec else None
