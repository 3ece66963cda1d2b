"""The controller of ShellTasks."""

from ...api.base import Json
from ...api.task import ShellTask
from ...core import revision
from ...core.job.attempt import Obstacle
from ...core.parents.children import Children
from ...core.parents.task import Facts, decide
from ..runtime.cache import Store, name_of
from .context import Context
from .cycles import Cycles
from .parent import Decided, ParentController


def _awaited_tasks(parent: Json) -> list[str]:
    after = parent.get("spec", {}).get("jobTemplate", {}).get("spec", {}).get("after", ())
    return [one["taskName"] for one in after if "taskName" in one]


def missing_task(parent: Json, tasks: Store) -> str | None:
    """Names a task that a schedule's or task's template waits for, and that does not exist."""
    absent = [name for name in _awaited_tasks(parent) if not tasks.get(name_of(parent)[0], name)]
    return f"spec.jobTemplate.spec.after: task {absent[0]} does not exist" if absent else None


class TaskController(ParentController[ShellTask]):
    kind = ShellTask.kind
    model = ShellTask

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cycles = Cycles(self.store, _awaited_tasks, self.wake)

    async def decide(self, parent: ShellTask, body: Json, jobs: Children) -> Decided:
        read = await revision.read_config_maps(body, self.context.config_maps_in(parent.metadata.namespace))
        template = revision.template_with_texts(body, read)
        facts = Facts(self._cycles.through(*name_of(body)), missing_task(body, self.store))
        decision = decide(parent, jobs, template, self.context.clock(), facts)
        # The job carries the very texts that were hashed.
        return Decided(decision, body if isinstance(template, Obstacle) else body | {"spec": {"jobTemplate": template}})

    def history_limits(self, parent: ShellTask) -> tuple[int, int] | None:
        spec = parent.spec
        return (spec.successful_jobs_history_limit, spec.failed_jobs_history_limit) if spec else None
