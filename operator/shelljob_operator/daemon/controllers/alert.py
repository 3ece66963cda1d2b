"""The controller of ShellAlerts."""

from functools import partial

from ...api.alert import ShellAlert
from ...api.base import Json
from ...core.parents.alert import Facts, decide
from ...core.parents.children import Children
from ...kube import deliveries
from .alert_news import News
from .alert_readers import KEY_NAME, AlertReaders
from .context import Context
from .parent import Decided, ParentController


class AlertController(ParentController[ShellAlert]):
    kind = ShellAlert.kind
    model = ShellAlert
    # Or a quota that is full of other parents' jobs would keep anyone from being told of it.
    takes_room_from_others = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._news = News(context)
        self._readers = AlertReaders(context, self._news)

    async def reconcile(self, namespace: str, name: str, doubtful: bool) -> float | None:
        if name == KEY_NAME:
            return self.context.clock() if self._readers.wake_alerts(namespace) else None
        try:
            return await super().reconcile(namespace, name, doubtful)
        finally:
            self._readers.let_jobs_go(namespace, name)

    async def decide(self, parent: ShellAlert, body: Json, jobs: Children) -> Decided:
        namespace, news = parent.metadata.namespace, self._news
        facts = Facts(news.of_jobs(namespace), news.sources(namespace), partial(news.followers_of, namespace))
        decision = decide(parent, jobs, facts, self.context.clock())
        if parent.spec and decision.create:
            image = self.context.pod_maker.sidecar.operator_image
            template = deliveries.template(body, parent.spec, decision.status.sending, image)
            body = body | {"spec": {"jobTemplate": template}}
        return Decided(decision, body)

    def history_limits(self, parent: ShellAlert) -> tuple[int, int]:
        return 1, 3
