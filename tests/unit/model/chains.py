"""A team whose schedules wait for each other, and the scenes in which such a wait races with something else."""

from shelljob_operator.actions.copies import mark_as_rerun
from shelljob_operator.api.values import time_of
from shelljob_operator.daemon.runtime.queue import Key
from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import JOBS, PODS, SCHEDULES
from tests.support import manifest
from tests.unit.model.promises import status
from tests.unit.model.server import NAMESPACE, START, annotation, name, parcel_of
from tests.unit.model.team import Team

MINUTE = 60
AT_10, AT_20 = "10 * * * *", "20 * * * *"


def after(*schedules, within="30m", **entry):
    """Returns the part of a job's spec that waits for these schedules."""
    return {"after": [{"cronJobName": schedule, "within": within, **entry} for schedule in schedules]}


class Chains(Team):
    def until(self, minutes):
        """Time passes until just after so many minutes from the start. Only timers and events wake the operator."""
        self.idle(START + minutes * MINUTE + 1 - self.server.now)
        self.settle()

    def succeeds(self, prefix, **outputs):
        self.exits(*self.running(prefix), 0, outputs=outputs)
        self.settle()

    def inputs(self, prefix):
        """Returns the inputs that the running script was given."""
        variables = parcel_of(*self.running(prefix))[0].variables
        return {key.removeprefix("SHELLJOB_INPUT_"): value for key, value in variables.items() if "_INPUT_" in key}

    def reasons(self, schedule):
        """Returns the reason of each job that the schedule has had."""
        return [status(job).get("reason") for job in self.jobs_of(schedule)]

    def trigger(self, schedule):
        self._ask(schedule, "Manual", self.server.now)
        self.settle()

    def rerun(self, schedule):
        """Repeats the schedule's last job, as `shelljob rerun` does."""
        old = self.jobs_of(schedule)[-1]
        time = time_of(annotation(old, "scheduled-time"))
        job = job_builder.build_requested_job(self.server.find(SCHEDULES, schedule), "Backfill", time)
        mark_as_rerun(job, old)
        self.add(JOBS, job)
        self.settle()

    def reconcile(self, resource, called):
        self.finish(Key(resource.kind, NAMESPACE, called))


def _a_success_and_then_a_manual_run():
    world = Chains()
    world.schedule("dump")
    world.trigger("dump")
    world.succeeds("dump")
    world.until(5)
    return world


def _assert_the_report_waits(world):
    world.settle()
    assert not world.running("report"), "the report runs on an earlier result"
    world.succeeds("dump")
    assert world.running("report"), "the report never runs"


def the_cache_lacks_the_latest_run():
    world = _a_success_and_then_a_manual_run()
    world.annotate(SCHEDULES, "dump", "run-now", "1")
    world.settle()
    asked = next(at for at, change in enumerate(world.server.history) if annotation(change.body, "run-now"))
    world.restart(staleness=len(world.server.history) - asked)
    world.add(JOBS, manifest("report", script="work", **after("dump")))
    world.leader.hear(JOBS)
    for _ in range(2):
        world.reconcile(JOBS, "report")
    _assert_the_report_waits(world)


def the_schedule_has_yet_to_list_a_manual_run():
    world = _a_success_and_then_a_manual_run()
    world._ask("dump", "Manual", world.server.now)
    world.add(JOBS, manifest("report", script="work", **after("dump")))
    world.leader.hear()
    for _ in range(2):
        world.reconcile(JOBS, "report")
    _assert_the_report_waits(world)


def a_failure_is_mended_just_in_time():
    world = Chains()
    world.schedule("dump", schedule=AT_10)
    world.until(10)
    world.ends("dump", "fails")
    world.job("report", **after("dump"))
    world.rerun("dump")
    staleness = -len(world.server.history)
    world.nodes.move(*world.running("dump"))
    for resource, called in ((JOBS, name(world.jobs_of("dump")[-1])), (SCHEDULES, "dump")):
        world.leader.hear(JOBS, PODS)
        world.reconcile(resource, called)
    world.restart(staleness + len(world.server.history))
    world.wait(31 * MINUTE)
    world.reconcile(JOBS, "report")
    world.settle()
    assert world.running("report"), "the report has given up on a run that had succeeded"


def _a_waiter_at_its_next_tick(policy, within="3h"):
    """Returns a world in which the run of `report` for 8:20 waits for a failed run, and it is just before 9:20."""
    world = Chains()
    world.schedule("dump", schedule=AT_10)
    world.schedule("report", after("dump", within=within), schedule=AT_20, concurrencyPolicy=policy)
    world.until(10)
    world.ends("dump", "fails")
    world.until(70)
    world.succeeds("dump")
    world.until(79)
    return world


def the_next_tick_comes(policy="Forbid"):
    world = _a_waiter_at_its_next_tick(policy)
    assert world.reasons("report") == ["WaitingForJob"]
    world.until(80)
    assert world.reasons("report") == ["DependencyNotMet", "Running"], "the next tick does not run"
    assert world.state("report")["droppedTicks"] == 0


def the_wait_runs_out_just_after_the_next_tick():
    world = _a_waiter_at_its_next_tick("Forbid", within="1h")
    world.wait(61)
    world.reconcile(JOBS, name(world.jobs_of("report")[0]))
    world.settle()
    assert world.reasons("report") == ["DependencyNotMet", "Running"], "the next tick does not run"


def a_waiter_passes_as_a_tick_replaces_it():
    world = _a_waiter_at_its_next_tick("Replace")
    world.backfill(START + 10 * MINUTE)
    world.wait(61)
    world.reconcile(SCHEDULES, "report")
    world.nodes.move(*world.running("dump"))
    for resource, called in ((JOBS, name(world.jobs_of("dump")[-1])), (SCHEDULES, "dump")):
        world.leader.hear()
        world.reconcile(resource, called)
    world.reconcile(SCHEDULES, "report")
    world.settle()
    first = world.jobs_of("report")[0]
    assert status(first)["after"][0]["result"] == "Succeeded"
    assert first["spec"].get("cancel"), "the tick waits behind a run that it should replace"
