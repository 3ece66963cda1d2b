"""Builds what a new pod's supervisor is given: the job's settings (the plan), its variables, and its scripts.

The `SHELLJOB_*` variables here are those whose values the operator knows before the pod exists. A variable whose value
only the pod knows (the downward API) belongs in `kube/pod_supervisor`. The sidecar sets the variables that hold paths
in `launch/workspace`, the end hook's in `supervisor`, and those that describe an interrupt in `stopping/stop`.
"""

import re

from shelljob_sidecar.protocol import layout
from shelljob_sidecar.protocol.plan_and_control import Control, HookResult, JobOutcome, Plan, longest_stop_seconds

from ...api import inputs, names, parameters
from ...api.dates import DATE_PATTERN
from ...api.job import ShellJob
from ...api.job_status import JobStatus, Pinned
from ...api.values import time_text
from .attempt import StartRequest
from .retries import remaining_policy

INPUT_PREFIX = "SHELLJOB_INPUT_"


def input_variable(name: str) -> str:
    """Returns the name of the environment variable in which a script gets the input of this name."""
    return f"{INPUT_PREFIX}{inputs.variable_suffix(name)}"


def runs_hooks(job: ShellJob) -> bool:
    """Returns whether the job's own pods may run hooks. A group's hooks run in the pods of its items."""
    return job.spec.hooks.config_map is not None and not job.spec.for_each


def start_hook_result(job: ShellJob, status: JobStatus) -> HookResult:
    """Returns the start hook's result so far: its last result, Absent, Skipped, or NotRun if it is yet to run."""
    if status.hooks.start_of_run and status.hooks.start_of_run.result:
        return status.hooks.start_of_run.result
    if not runs_hooks(job) or (status.pinned and status.pinned.start_of_run is None):
        return HookResult.ABSENT
    # A task's manual run counts as the run of its revision, so it must do all of the work, the start hook included.
    is_extra_run = job.trigger == "Manual" and names.TASK_LABEL not in job.metadata.labels
    # Run type 1, the default, means "process". Any other type, such as 2 for "clone", skips the start hook.
    applies = job.spec.run_type == 1 and (not is_extra_run or job.spec.hooks.start_on_manual)
    return HookResult.NOT_RUN if applies else HookResult.SKIPPED


def longest_stop_of(job: ShellJob, status: JobStatus, grace: float) -> float:
    """Returns the most seconds that the job's supervisor can take to exit after an interrupt, end hook included."""
    has_end_hook = status.pinned is not None and status.pinned.end_of_run is not None
    return longest_stop_seconds(grace, job.spec.hooks.timeout, end_hook=has_end_hook)


def next_attempt(job: ShellJob, status: JobStatus, now: float) -> StartRequest:
    """Returns the request for the pod of the job's next attempt. A group's own attempts run its `itemsScript`."""
    spec, pinned = job.spec, status.pinned or Pinned()
    number = status.attempt + 1
    is_start_hook_due = start_hook_result(job, status) not in (HookResult.SUCCEEDED, HookResult.SKIPPED)
    programs = {
        layout.SCRIPT: pinned.script if spec.script is None else spec.script,
        layout.START_HOOK: pinned.start_of_run if is_start_hook_due else None,
        layout.END_HOOK: pinned.end_of_run,
        layout.HANDLER: spec.interrupt.handler or None,
        layout.KILL_SCRIPT: spec.interrupt.kill_script or None,
    }
    plan = _plan(job, status, number)
    if spec.for_each and spec.for_each.items_script is not None:
        programs |= {layout.SCRIPT: spec.for_each.items_script, layout.START_HOOK: None, layout.END_HOOK: None}
        plan = plan._replace(lists_items=True, args=[], success_codes=[0])
    return StartRequest(
        name=job.pod_name(number),
        number=number,
        finishing_try=0,
        plan=plan,
        programs={name: text for name, text in programs.items() if text is not None},
        control=Control(grace=spec.grace_timeout, heartbeat=now if spec.interrupt.operator_timeout else None),
        longest_stop=longest_stop_of(job, status, spec.grace_timeout),
    )


def finishing_pod(job: ShellJob, status: JobStatus, number: int) -> StartRequest:
    """Returns the request for a finishing pod, which runs only the end hook. `number` counts such pods from 1."""
    assert status.pinned
    assert status.pinned.end_of_run is not None
    assert status.outcome
    assert status.exit_code is not None
    outcome = JobOutcome(status.outcome, status.exit_code, status.script_exit_code)
    plan = _plan(job, status, status.attempt)
    return StartRequest(
        name=job.pod_name(status.attempt, number),
        number=status.attempt,
        finishing_try=number,
        plan=plan._replace(
            outcome=outcome, outputs=status.outputs or {}, args=[], operator_timeout=None, keep_tail=False
        ),
        programs={layout.END_HOOK: status.pinned.end_of_run},
        control=Control(grace=job.spec.grace_timeout),
        longest_stop=longest_stop_of(job, status, job.spec.grace_timeout),
    )


def _plan(job: ShellJob, status: JobStatus, attempt: int) -> Plan:
    """Returns the settings and `SHELLJOB_*` variables that the supervisor is given for the attempt of this number."""
    spec = job.spec
    config_map_files = status.pinned.files if status.pinned else None
    return Plan(
        variables={
            **parameters.all_values(job.metadata.annotations),
            **{input_variable(name): value for name, value in job.inputs_with(status).items() if value is not None},
            "SHELLJOB_NAME": job.metadata.name,
            "SHELLJOB_NAMESPACE": job.metadata.namespace,
            "SHELLJOB_SOURCE": job.hook_source,
            "SHELLJOB_ATTEMPT": str(attempt),
            "SHELLJOB_TRIGGER": job.trigger,
            "SHELLJOB_RUN_TYPE": str(spec.run_type),
            "SHELLJOB_SCHEDULED_TIME": time_text(job.scheduled_time, "seconds") if job.scheduled_time else "",
            "SHELLJOB_GRACE_SECONDS": str(int(spec.grace_timeout)),
            **_date_variables(job),
            **_item_variables(job),
        },
        source=job.hook_source,
        run_type=spec.run_type,
        scheduled=job.schedule_name is not None or bool(job.item and names.SCHEDULE_LABEL in job.metadata.labels),
        args=[] if spec.command else spec.args,
        success_codes=spec.success_exit_codes,
        policy=remaining_policy(job, status),
        grace=spec.grace_timeout,
        timeout=spec.timeout,
        hook_timeout=spec.hooks.timeout,
        operator_timeout=spec.interrupt.operator_timeout,
        signal=spec.interrupt.signal.removeprefix("SIG"),
        whole_tree=spec.interrupt.target == "Tree",
        finish_on_suspend=spec.interrupt.finish_on_suspend,
        start_hook_result=start_hook_result(job, status),
        begun=status.begun,
        outputs={},
        outcome=None,
        programs={name: signal.removeprefix("SIG") for name, signal in spec.interrupt.programs.items()},
        files=(config_map_files or {}) | spec.files,
        keep_tail=spec.keep_log_tail,
        debug=job.is_debug,
        secret_paths={},  # the driver fills these in, as only it knows the pod's volumes
    )


def _date_variables(job: ShellJob) -> dict[str, str]:
    """Returns the variables with the job's dates. Without a schedule's annotations, they are its time's date in UTC."""
    in_utc = time_text(job.scheduled_time).partition("T")[0] if job.scheduled_time else ""

    def date_in(annotation: str, default: str) -> str:
        text = job.metadata.annotations.get(annotation, "")
        return text if re.fullmatch(DATE_PATTERN, text) else default

    scheduled = date_in(names.SCHEDULED_DATE_ANNOTATION, in_utc)
    original = date_in(names.ORIGINAL_DATE_ANNOTATION, scheduled)
    return {"SHELLJOB_SCHEDULED_DATE": scheduled, "SHELLJOB_ORIGINAL_DATE": original}


def _item_variables(job: ShellJob) -> dict[str, str]:
    """Returns the variables that give an item's job its index and its item. Its debug job gets them too."""
    annotations = job.metadata.annotations
    if job.item:
        index = str(job.item.position)
    elif not (job.is_debug and (index := annotations.get(names.ITEM_INDEX_ANNOTATION, "")).isdecimal()):
        return {}
    item = annotations.get(names.ITEM_ANNOTATION, index)
    return {"SHELLJOB_ITEM_INDEX": index, "SHELLJOB_ITEM": item.replace("\0", "")}
