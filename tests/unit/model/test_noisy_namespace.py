"""The work that one namespace can cause is bounded, and no stop waits for it."""

from prometheus_client import generate_latest

from shelljob_operator.api.alert import ShellAlert
from shelljob_operator.daemon.runtime.queue import Key
from shelljob_operator.kube.resources import ALERTS, CONFIG_MAPS, JOBS, TASKS
from tests.support import config_map, manifest
from tests.unit.model.jobs import Jobs
from tests.unit.model.locks import locks
from tests.unit.model.promises import status
from tests.unit.model.server import NAMESPACE, annotation


def metrics_of(world):
    return generate_latest(world.leader.context.metrics.registry).decode()


def test_a_task_reads_no_config_map_past_the_limit():
    world = Jobs()
    for number in range(32):
        world.server.create(CONFIG_MAPS, config_map(f"part{number}", data={f"file{number}": "x" * 1_000_000}))
    job = {"script": "true", "filesFrom": [{"configMapRef": {"name": f"part{number}"}} for number in range(32)]}
    world.add(TASKS, manifest("task", kind="ShellTask", jobTemplate={"spec": job}))
    world.catch_up()
    assert status(world.server.find(TASKS, "task"))["reason"] == "Invalid"
    assert not [line for line in world.trace if "get ConfigMap" in line and not line.endswith("part0")]


def test_a_watch_listener_parses_no_alert(monkeypatch):
    world, parsed = Jobs(), []
    for number in range(20):
        world.add(ALERTS, manifest(f"alert{number}", kind="ShellAlert", jobTemplate={"spec": {"script": "tell"}}))
    world.submit()
    world.run(2)
    world.nodes.step("fails")
    world.leader.hear()
    world.server.patch(ALERTS, "alert0", {"spec": {"minInterval": 5}})
    load = ShellAlert.load
    monkeypatch.setattr(ShellAlert, "load", lambda body: parsed.append(body) or load(body))
    world.leader.hear()
    world.finish(Key(JOBS.kind, NAMESPACE, "job"))
    assert len(parsed) <= 1


def _behind_a_slow_fence():
    """A new leader, a holder that runs, and jobs that its predecessor may have been granting to."""
    world = Jobs()
    world.submit("holder", locks=locks(db=1))
    world.run(2)
    for number in range(30):
        metadata = {"finalizers": ["shelljob.dev/stop"]}
        world.add(JOBS, manifest(f"job{number}", metadata, script="work", locks=locks(db=1)))
    world.restart()
    return world


def test_the_fence_keeps_its_progress_and_shows_in_the_backlog():
    world = _behind_a_slow_fence()
    world.trap("patch ShellJob job5", "lost")
    while world.traps:
        world.step(world.leader.ready()[0])
    assert "shelljob_queue_depth 0.0" not in metrics_of(world)
    world.idle(20)
    assert sum(line.endswith("*: patch ShellJob job1") for line in world.trace) == 1
    assert all(annotation(job, "fence") for job in world.server.all(JOBS)[1:])


def test_a_holders_cancel_does_not_wait_for_the_fence():
    world = _behind_a_slow_fence()
    world.edit(JOBS, "holder", cancel=True)
    world.leader.hear()
    before = len(world.trace)
    world.finish(Key(JOBS.kind, NAMESPACE, "holder"))
    [pod] = world.nodes.alive.values()
    assert ("Cancelled" in annotation(pod, "control"), len(world.trace) - before < 10) == (True, True)


def test_a_namespace_that_has_gone_leaves_no_series():
    world = Jobs()
    world.submit(locks=locks(db=1))
    world.run(3)
    assert f'namespace="{NAMESPACE}"' in metrics_of(world)
    world.leader.on_namespace_gone(("", NAMESPACE))
    assert f'namespace="{NAMESPACE}"' not in metrics_of(world)
