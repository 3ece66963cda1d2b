"""Obeys what a schedule is asked by its run-now annotation and by its jobs' hooks, such as to make a manual run."""

from ...api import metadata_values
from ...api.parent import Run
from ...api.run_limits import MOST_WAITING_RUNS
from ...api.schedule import ScheduleReason, ShellCronJob, SuccessfulRun
from ...api.schedule_spec import ScheduleSpec
from . import disabling
from .concurrency import ScheduleTracker


def apply_callbacks(tracker: ScheduleTracker) -> list[str]:
    """Obeys the new callbacks by which the hooks of active jobs disable, enable or trigger their schedule.

    Returns a job's name for each "trigger" callback. The caller queues those runs. The callbacks of a run that a
    ShellRequest asked for are ignored, as whoever chose its parameters may be able to make its hook fire.
    """
    triggering_jobs = []
    for run in tracker.status.active:
        job, why = tracker.job_of(run), f"a hook of {run.name} asked for it"
        if not job:
            continue
        for callback in job.status.callbacks or ():
            if callback.number <= (run.last_callback or 0):
                continue
            run.last_callback = callback.number
            if run.is_self_service:
                tracker.add_notice("CallbackIgnored", f"{run.name} may not {callback.action} it, being a request's run")
            elif callback.action == "trigger":
                triggering_jobs.append(run.name or "")
            elif callback.action == "disable":
                disabling.disable(tracker, "Hook", why)
            else:
                disabling.enable(tracker, why)
    return triggering_jobs


def _new_manual_run(tracker: ScheduleTracker, success: SuccessfulRun | None) -> Run:
    """Returns a manual run for the present time. A follower's run gets the inputs of `success`."""
    run = Run(trigger="Manual", scheduled_time=tracker.now)
    if success:
        run.follows, run.inputs, run.lost_inputs = success.job, success.outputs, success.lost_outputs
    return run


def queue_for_hook(
    tracker: ScheduleTracker,
    spec: ScheduleSpec | None,
    followed_success: SuccessfulRun | None,
    job_name: str,
    off_reason: ScheduleReason | None,
) -> None:
    """Queues a run that a job's hook has asked for, or skips the run if the schedule is suspended, disabled or invalid.

    Without that exception, nothing could stop a schedule whose every run asks for another run.
    """
    run = _new_manual_run(tracker, followed_success)
    if off_reason:
        why = f"it was {off_reason.lower()} when a hook of {job_name} asked for a run"
        tracker.record_missed(run, off_reason, why)
    else:
        _enqueue(tracker, spec, run)


def queue_for_annotation(
    tracker: ScheduleTracker, schedule: ShellCronJob, followed_success: SuccessfulRun | None
) -> None:
    """Queues a manual run if the schedule's run-now annotation has a new value."""
    request = tracker.take_run_request()
    # A backup of format 1 lacks the UID annotation that shows a restored copy. But nobody creates a suspended schedule
    # in order to run it, so such a schedule is taken for a copy.
    is_created_suspended = schedule.is_new and schedule.spec and schedule.spec.suspend
    if request is not None and not is_created_suspended:
        run = _new_manual_run(tracker, followed_success)
        run.run_type, run.request = metadata_values.parse_run_type(request), request
        _enqueue(tracker, schedule.spec, run)


def _enqueue(tracker: ScheduleTracker, spec: ScheduleSpec | None, run: Run) -> None:
    """Queues a manual run that comes with no parameters, or reports it as missed if the schedule requires one."""
    if spec and spec.required_parameters:
        why = f"parameter {spec.required_parameters[0]} is required; use `shelljob trigger -p`"
        tracker.report_missed(run, "RunRefused", why)
    else:
        tracker.enqueue(run, MOST_WAITING_RUNS)
