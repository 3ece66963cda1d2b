"""The operator's parts, wired together, and its life: stand by, lead, hand over."""

import asyncio
import logging
import signal
import socket
import uuid
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ..kube.client import Client
from ..kube.pods import Sidecar
from ..kube.resources import PODS
from .controllers.context import Context
from .controllers.finished_pods import FinishedPodController
from .controllers.kinds import CONTROLLERS
from .metrics import Metrics
from .pod_maker import PodMaker
from .recorder import Recorder
from .runtime.cache import Cache
from .runtime.informer import Informer
from .runtime.lease import Lease
from .runtime.packing import pack
from .runtime.queue import Key, Queue

log = logging.getLogger(__name__)

_STUCK_QUEUE_SECONDS = 180
_HANDOVER_PATIENCE_SECONDS = 1


@dataclass(frozen=True)
class Options:
    sidecar: Sidecar
    namespaces: tuple[str, ...]
    lease: str
    port: int
    resync_seconds: float


class Operator:
    def __init__(self, options: Options, client: Client, lease_client: Client) -> None:
        identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._options = options
        self._lease = Lease(lease_client, client.namespace, options.lease, identity)
        self._metrics = metrics = Metrics()
        self._queue = Queue(self._reconcile)
        self._recorder = recorder = Recorder(client, work_waits=lambda: len(self._queue) > 0)
        cache = Cache()
        self._informer = Informer(client, cache, options.namespaces)
        pod_maker = PodMaker(client, options.sidecar)
        context = Context(client, cache, self._informer, self._queue, recorder, metrics, pod_maker, term=identity)
        self._controllers = {one.kind.resource.kind: one(context) for one in CONTROLLERS}
        self._finished_pods = FinishedPodController(context)
        self._asked_to_stop = asyncio.Event()
        client.shrink = pack
        client.before_write = self._lease.check
        client.on_error = lease_client.on_error = metrics.api_error
        metrics.show_gaps(lambda: [(store.resource.kind, namespace or "") for store, namespace in self._informer.gaps])
        metrics.show_backlog(lambda: len(self._queue))
        metrics.leader.set_function(lambda: self._lease.leading)

    async def _reconcile(self, key: Key, doubtful: bool) -> float | None:
        controller = self._finished_pods if key.kind == PODS.kind else self._controllers[key.kind]
        return await controller.reconcile(key.namespace, key.name, doubtful)

    async def run(self) -> bool:
        """Returns True when asked to stop, and False when the lead is lost."""
        self._catch_signals()
        await self._serve()
        stop, lead = asyncio.create_task(self._asked_to_stop.wait()), asyncio.create_task(self._lead())
        await asyncio.wait([stop, lead], return_when=asyncio.FIRST_COMPLETED)
        ended = lead.done()
        lead.cancel()
        # Work that is still in flight may yet write, so then the lease must run out instead.
        if await self._queue.close(_HANDOVER_PATIENCE_SECONDS):
            await self._lease.release()
        if ended:
            lead.result()
        return stop.done()

    def _catch_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._asked_to_stop.set)

    async def _lead(self) -> None:
        log.info("standing by")
        await self._lease.acquire()
        log.info("leading")
        tasks = [asyncio.create_task(self._lease.keep()), asyncio.create_task(self._work())]
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        finally:
            tasks[0].cancel()

    async def _work(self) -> None:
        await self._informer.list_all()
        self._queue.open()
        tasks = await self._informer.start(self._options.resync_seconds)
        self._catch_signals()  # kopf has just taken them
        log.info("serving")
        tasks.append(asyncio.create_task(self._recorder.post_forever()))
        for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
            task.result()

    async def _serve(self) -> None:
        async def health(_: web.Request) -> web.Response:
            if self._informer.is_stuck():
                return web.Response(status=500, text="a watch is stuck\n")
            if self._queue.stuck_for() > _STUCK_QUEUE_SECONDS:
                return web.Response(status=500, text="the queue is stuck\n")
            return web.Response(text="ok\n")

        async def metrics(_: web.Request) -> web.Response:
            return web.Response(
                body=generate_latest(self._metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )

        app = web.Application()
        app.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, port=self._options.port).start()
