"""Works out why an attempt ended, from the supervisor's report, the pod's exit and what the operator did to the pod."""

from dataclasses import dataclass, replace

from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import JOB_ENDING_CAUSES, RECLAIM_CAUSES, SUCCESS_REASONS, Reason

from ...api.job_status import AttemptStatus
from .attempt import Exit

REPORT_LOST = "its report was lost, so how far it got is unknown"
_KILLED_EXIT_CODE = 137  # 128 + SIGKILL
# No supervisor ever reports these reasons.
_OPERATOR_ONLY_REASONS = (Reason.DEPENDENCY_NOT_MET, Reason.SUPERSEDED, Reason.INPUT_MISSING, Reason.ITEMS_FAILED)
# Pairs of the report's reason and Kubernetes' cause in which Kubernetes knows better.
_MORE_PRECISE_CAUSES = (
    (Reason.SCRIPT_FAILED, Reason.OOM_KILLED),  # under cgroup v1 only the largest process is killed
    (Reason.RECLAIMED, Reason.STORAGE_EXCEEDED),  # the supervisor takes any signal from outside for a reclaim
)


@dataclass(frozen=True)
class Ending:
    """The operator's conclusion about why an attempt ended and how far it got."""

    reason: Reason
    message: str
    started: bool  # a hook or the script may have started
    report: Report  # the parts of the supervisor's report that can be believed
    own_code: int | None = None  # the script's exit code, if the script ended by itself

    @property
    def was_reclaimed_before_start(self) -> bool:
        """Returns whether the pod was evicted or otherwise taken away before any hook or script had started in it."""
        return self.reason in RECLAIM_CAUSES and not self.started


def ending_of(
    record: AttemptStatus, exit: Exit, sent_interrupt: Reason | None, wanted_interrupt: Reason | None
) -> Ending:
    """Returns why an attempt ended, given its pod's exit and its entry in the status.

    `sent_interrupt` is the interrupt in the pod's control, and `wanted_interrupt` is why the job should stop now.
    """
    report = Report.loads(exit.report) or Report()
    if not _is_believable(report, exit, sent_interrupt):
        report = Report(
            start_hook=report.start_hook, script_start=report.script_start, log_tail=report.log_tail, usage=report.usage
        )
    may_have_started = exit.may_have_run or record.start_time is not None
    started = report.started if report.reason else may_have_started
    ending = _ending_from_best_source(record, report, exit, started)
    has_unsent_final_interrupt = wanted_interrupt in JOB_ENDING_CAUSES and sent_interrupt not in JOB_ENDING_CAUSES
    interrupt = wanted_interrupt if has_unsent_final_interrupt else sent_interrupt
    if interrupt and _is_explained_by_interrupt(ending, interrupt):
        return replace(ending, reason=interrupt, own_code=None)
    return ending


def _is_believable(report: Report, exit: Exit, sent_interrupt: Reason | None) -> bool:
    """Returns whether the supervisor's report agrees with the exit code and with any stop request sent to the pod.

    The script can write to the file that holds the report, so a report may be forged.
    """
    if report.reason in (*JOB_ENDING_CAUSES, Reason.SUSPENDED) and sent_interrupt is None:
        return False
    if report.reason in _OPERATOR_ONLY_REASONS or (report.reason is Reason.WITHDRAWN and report.started):
        return False
    # A false claim that nothing started would earn an attempt beyond the retry policy.
    if report.reason and not report.started and exit.code != 1:
        return False
    return report.reason not in SUCCESS_REASONS or _exit_code_allows_success(report, exit)


def _exit_code_allows_success(report: Report, exit: Exit) -> bool:
    """Returns whether the container's exit code fits a report of success, which a failing script could have forged.

    The code must be 0, unless the supervisor was killed during the end hook and so could not choose its code, or the
    node restarted before anyone had read the code.
    """
    end_hook_was_running = report.end_hook is not None and report.end_hook.result is None
    return exit.code == 0 or exit.is_code_lost or (exit.code == _KILLED_EXIT_CODE and end_hook_was_running)


def _ending_from_best_source(record: AttemptStatus, report: Report, exit: Exit, started: bool) -> Ending:
    """Returns the attempt's ending from the first source that explains it: the operator, the report, or Kubernetes.

    If none of them does, the supervisor has failed.
    """
    if given_up := record.given_up:
        was_stuck = given_up.reason is Reason.TIMEOUT and not report.reason
        if was_stuck or not started:
            return Ending(given_up.reason, given_up.message, started, report)
    if report.reason is Reason.RECLAIMED and exit.cause is Reason.RECLAIMED:  # only Kubernetes knows who took the pod
        return Ending(report.reason, f"{exit.message}; {report.message}", started, report)
    if report.reason and (report.reason, exit.cause) not in _MORE_PRECISE_CAUSES:
        return Ending(report.reason, report.message, started, report, report.own_code)
    if exit.cause is Reason.RECLAIMED and started and not exit.report:
        return Ending(exit.cause, f"{exit.message}; {REPORT_LOST}", started, report)
    if exit.cause:
        return Ending(exit.cause, exit.message, started, report)
    what = "the supervisor" if started else "the container"
    return Ending(Reason.SUPERVISOR_FAILED, f"{what} ended with code {exit.code} and left no result", started, report)


def _is_explained_by_interrupt(ending: Ending, interrupt: Reason) -> bool:
    """Returns whether the operator's interrupt, rather than the reason in `ending`, is why the attempt ended.

    When the operator deletes a pod in order to stop it, the supervisor sees only a signal from outside, and reports the
    pod as Reclaimed, as it would after an eviction.
    """
    if interrupt in JOB_ENDING_CAUSES:
        return ending.reason in (*RECLAIM_CAUSES, Reason.SUSPENDED) or not ending.report.reason
    return interrupt is Reason.SUSPENDED and ending.reason in RECLAIM_CAUSES and not ending.report.final
