"""Scenes: fixed orders of events that a random search is slow to find. The model's promises are checked in them too."""

from shelljob_operator.daemon.controllers.job import lock_takeover
from shelljob_operator.daemon.runtime.queue import Key
from shelljob_operator.kube.resources import JOBS, PODS, TASKS
from tests.support import manifest
from tests.unit.model.alerts import Alerts
from tests.unit.model.jobs import Jobs, job_spec
from tests.unit.model.locks import TakingTurns, locks
from tests.unit.model.schedules import Schedules
from tests.unit.model.server import NAMESPACE, name
from tests.unit.model.tasks import Tasks

EXCLUSIVE, SHARED_BY_TWO = locks(db=1), locks(db=2)


def _reconcile(world, name, resource=JOBS):
    """Brings the cache up to date, and reconciles only the named object, once."""
    world.leader.hear()
    world.finish(Key(resource.kind, NAMESPACE, name))


def _world_after_takeover():
    """Returns a world whose leader has granted a lock before, and so has finished its takeover of the locks."""
    world = TakingTurns()
    world.submit("earlier", locks=EXCLUSIVE)
    world.run(3)
    return world


def _holder_and_waiter(claim=EXCLUSIVE, **holder):
    """Returns a world in which the job `holder` is running under a lock, and the job `waiter` waits for that lock."""
    world = TakingTurns()
    world.submit("holder", locks=claim, **holder)
    world.run(2)
    world.submit("waiter", locks=EXCLUSIVE)
    world.catch_up()
    return world


def _only_pod(world):
    """Returns the only pod that is running."""
    [pod] = world.nodes.alive.values()
    return pod


def a_leader_starts_from_each_old_version():
    world = Jobs()
    world.submit()
    world.run(3)
    world.delete(PODS, name(world.server.all(PODS)[0]))
    for staleness in range(len(world.server.history)):
        world.restart(staleness)
        world.work()
        world.nodes.start_all()
    world.end()


def a_supervisor_is_killed():
    world = Jobs()
    world.submit()
    world.run(3, "killed")
    world.end()


def each_pod_is_evicted():
    world = Jobs()
    world.submit(reclaims=1)
    for _ in range(3):
        world.run(2)
        for pod in list(world.nodes.alive.values()):
            world.delete(PODS, name(pod))
        world.run()
    world.end()


def a_grant_gets_no_answer():
    world = _world_after_takeover()
    world.trap("status ShellJob first", "late")
    for job in ("first", "second"):
        world.submit(job, locks=EXCLUSIVE)
        _reconcile(world, job)
    world.land_all()
    world.end()


def a_dead_leaders_grant_lands_late():
    world = _world_after_takeover()
    world.trap("status ShellJob first", "crash, then late")
    world.submit("first", locks=EXCLUSIVE)
    _reconcile(world, "first")
    world.submit("second", locks=EXCLUSIVE)
    for key in ("second", lock_takeover.WORK_QUEUE_NAME, "second"):
        _reconcile(world, key)
    world.land_all()
    world.end()


def a_burst_comes_during_the_lock_takeover():
    world, started = TakingTurns(), []
    world.nodes.observers.append(lambda pod: started.append(name(pod)[0]))
    for job in "abc":
        # Like a parent's job, it is created with the finalizer.
        world.add(JOBS, manifest(job, {"finalizers": ["shelljob.dev/stop"]}, **job_spec(locks=EXCLUSIVE)))
        world.leader.hear()
        for key in world.leader.ready():
            world.step(key)
    while ready := world.leader.ready():
        for key in ready:
            world.step(key)
    world.end()
    assert started == ["a", "b", "c"], "they run out of order"


def the_takeovers_list_is_ahead_of_the_watch():
    world, started = TakingTurns(), []
    world.nodes.observers.append(lambda pod: started.append(name(pod)[0]))
    spec = {"locks": EXCLUSIVE, "hooks": {}}  # a job with hooks joins the queue only when it has read their ConfigMap
    world.submit("a", **spec)
    _reconcile(world, "a")
    for job in "bc":
        world.submit(job, **spec)
    world.finish(Key(JOBS.kind, NAMESPACE, lock_takeover.WORK_QUEUE_NAME))
    # Each reconcile begins in its order, before and after the watch catches up, but the answers come in reverse.
    for _ in range(2):
        for key in world.leader.ready():
            if key not in world.leader.turns:
                world.step(key)
        world.leader.hear()
    for key in sorted(world.leader.turns, reverse=True):
        world.finish(key)
    world.end()
    assert started == ["a", "b", "c"], "they run out of order"


def a_newcomer_would_fit_beside_the_holder():
    world = _holder_and_waiter(SHARED_BY_TWO)
    world.submit("newcomer", locks=SHARED_BY_TWO)
    world.end()


def _a_cancelled_holders_pod_lands_late(fault):
    """Plays a scene in which a holder's pod is created after its request has failed and the holder is cancelled."""
    world = _world_after_takeover()
    world.trap("create Pod holder", fault)
    world.submit("holder", locks=EXCLUSIVE)
    _reconcile(world, "holder")
    world.edit(JOBS, "holder", cancel=True)
    world.submit("waiter", locks=EXCLUSIVE)
    world.idle(55)
    world.run(2)
    world.land_all()
    world.nodes.start_all()
    world.end()


def a_cancelled_holders_pod_lands_late():
    _a_cancelled_holders_pod_lands_late("late")


def a_dead_leaders_pod_lands_late():
    _a_cancelled_holders_pod_lands_late("crash, then late")


def a_pod_that_has_run_and_gone_lands_again():
    world = _world_after_takeover()
    world.trap("create Pod holder", "late")
    world.submit("holder", locks=EXCLUSIVE, ttlAfterFinished=0)
    world.run(2)
    world.submit("waiter", locks=EXCLUSIVE)
    world.restart()
    world.run()
    world.server.collect_garbage()
    world.run(2)
    world.land_all()
    world.nodes.start_all()
    world.end()


def an_end_hooks_pod_is_removed_by_force():
    world = _holder_and_waiter()
    world.run(3, "killed")
    world.strip_and_remove(_only_pod(world))
    world.catch_up()
    world.nodes.start_all()
    world.end()


def a_holder_is_deleted_while_its_node_is_cut_off():
    world = _holder_and_waiter()
    world.nodes.lose_touch(_only_pod(world))
    world.delete(JOBS, "holder")
    world.idle(3000)
    world.run(2)
    world.end()


def a_holder_is_deleted_without_its_pod():
    world = _holder_and_waiter()
    world.delete(JOBS, "holder", "Orphan")
    world.server.collect_garbage()
    world.idle(100)
    world.nodes.start_all()
    world.end()


def an_end_hooks_node_is_cut_off():
    world = _holder_and_waiter()
    world.run(3, "killed")
    world.nodes.lose_touch(_only_pod(world))
    world.idle(3000)
    world.run(2)
    world.end()


def a_dead_holder_is_unlocked():
    world = _holder_and_waiter()
    world.nodes.lose_touch(_only_pod(world))
    world.unlock(world.server.find(JOBS, "holder"))
    world.run(2)
    assert [name(pod)[:6] for pod in world.nodes.alive.values()] == ["waiter"], "the waiter does not run"
    world.end()


def an_awaited_job_expires_at_once():
    world = TakingTurns()
    world.submit("dump", ttlAfterFinished=0)
    world.submit("verify", after=[{"jobName": "dump", "result": "Succeeded"}])
    world.run(2)
    world.nodes.step()
    for _ in range(3):
        _reconcile(world, "dump")
    world.end()


def a_manual_run_comes_during_a_tick():
    world = Schedules()
    world.create("Forbid")
    world.idle(61)
    world.run(2)
    world.trigger()
    world.catch_up()
    world.nodes.start_all()
    world.end()


def a_schedule_is_made_anew_during_a_run():
    world = Schedules()
    world.create("Queue")
    world.idle(61)
    world.run(2)
    world.make_anew("Orphan")
    world.idle(61)
    world.nodes.start_all()
    world.end()


def a_followed_run_expires_at_once():
    world = Schedules()
    world.create("Queue", follower=True, ttlAfterFinished=0)
    world.idle(61)
    world.run(2)
    world.nodes.step()
    for _ in range(5):
        world.leader.hear()
        for key in world.leader.ready():
            if key.name != "next":
                world.finish(key)
    world.end()


def a_change_is_rolled_back():
    world = Tasks()
    world.create()
    for script in "ba":
        world.run(3)
        world.change(script)
    world.end()


def a_change_is_rolled_back_before_it_has_begun():
    world = Tasks()
    world.create()
    world.catch_up()
    world.change("b")
    _reconcile(world, "task", TASKS)
    world.change("a")
    world.end()


def a_config_map_changes():
    world = Tasks()
    world.create(inline=False)
    world.heal(30)
    world.change("b")
    world.end()


def a_failed_job_expires_at_once():
    world = Alerts()
    world.create()
    world.submit(ttlAfterFinished=0)
    world.run(2)
    world.nodes.step("fails")
    for _ in range(3):
        _reconcile(world, "job")
    world.end()
