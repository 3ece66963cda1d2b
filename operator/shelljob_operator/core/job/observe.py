"""A pod's exit and its report, read as one ending."""

from dataclasses import dataclass, replace

from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import ENDS_THE_RUN, RECLAIMS, Reason

from ...api.job_status import AttemptStatus
from .attempt import Exit

REPORT_LOST = "its report was lost, so how far it got is unknown"
_THE_OPERATORS_OWN = (Reason.DEPENDENCY_NOT_MET, Reason.SUPERSEDED, Reason.INPUT_MISSING)
# Where the platform knows better than the report: what the report says, and what the platform says.
_SHARPER = (
    (Reason.SCRIPT_FAILED, Reason.OOM_KILLED),  # under cgroup v1 only the largest process is killed
    (Reason.RECLAIMED, Reason.STORAGE_EXCEEDED),
)


@dataclass(frozen=True)
class Ending:
    reason: Reason
    message: str
    started: bool  # a hook or the script may have started
    report: Report
    own_code: int | None = None

    @property
    def turned_away(self) -> bool:
        """The platform took the pod before anything had started in it."""
        return self.reason in RECLAIMS and not self.started


def ending_of(record: AttemptStatus, exit: Exit, told: Reason | None, wanted: Reason | None) -> Ending:
    """`told` is the interrupt that the pod was sent, and `wanted` the one that the job calls for now."""
    report = Report.loads(exit.report) or Report()
    if not _is_believable(report, exit, told):
        report = Report(start_hook=report.start_hook, script_start=report.script_start, log_tail=report.log_tail)
    started = report.started if report.reason else exit.may_have_run or record.start_time is not None
    ending = _by_the_best_witness(record, report, exit, started)
    cause = wanted if wanted in ENDS_THE_RUN and told not in ENDS_THE_RUN else told
    return replace(ending, reason=cause, own_code=None) if cause and _is_our_doing(ending, cause) else ending


def _is_believable(report: Report, exit: Exit, told: Reason | None) -> bool:
    """The script can write where the report goes, so the report must agree with what else is known."""
    if report.reason in (*ENDS_THE_RUN, Reason.SUSPENDED) and told is None:
        return False
    if report.reason in _THE_OPERATORS_OWN or (report.reason is Reason.WITHDRAWN and report.started):
        return False
    if report.reason and not report.started and exit.code != 1:  # this claim would earn a start beyond the policy
        return False
    if report.reason is Reason.COMPLETED and exit.code != 0:
        # A supervisor that was killed inside the end hook has no exit code of its own to deny the success with.
        return exit.code == 137 and report.end_hook is not None and report.end_hook.result is None
    return True


def _by_the_best_witness(record: AttemptStatus, report: Report, exit: Exit, started: bool) -> Ending:
    """The first row that fits: the operator, the supervisor, the platform, nobody."""
    if (given_up := record.given_up) and (not started or (given_up.reason is Reason.TIMEOUT and not report.reason)):
        return Ending(given_up.reason, given_up.message, started, report)
    if report.reason is Reason.RECLAIMED and exit.cause is Reason.RECLAIMED:  # only the platform knows who did it
        return Ending(report.reason, f"{exit.message}; {report.message}", started, report)
    if report.reason and (report.reason, exit.cause) not in _SHARPER:
        return Ending(report.reason, report.message, started, report, report.own_code)
    if exit.cause is Reason.RECLAIMED and started and not exit.report:
        return Ending(exit.cause, f"{exit.message}; {REPORT_LOST}", started, report)
    if exit.cause:
        return Ending(exit.cause, exit.message, started, report)
    what = "the supervisor" if started else "the container"
    return Ending(Reason.SUPERVISOR_FAILED, f"{what} ended with code {exit.code} and left no result", started, report)


def _is_our_doing(ending: Ending, cause: Reason) -> bool:
    """A pod that is deleted hears only of a reclaim. If we wanted it stopped, our cause is the true one."""
    if cause in ENDS_THE_RUN:
        return ending.reason in (*RECLAIMS, Reason.SUSPENDED) or not ending.report.reason
    return cause is Reason.SUSPENDED and ending.reason in RECLAIMS and not ending.report.final
