"""Words the messages that say how a script or a hook ended, for the job's status and log.

Text that comes from the user is masked before it is shortened, because a cut could leave a part of a secret that the
masking does not recognise.
"""

from .launch.failing_line import Failure
from .launch.spawn import CannotStart
from .launch.workspace import Workspace
from .looking.durations import duration_text
from .output.reporter import Reporter
from .protocol import layout
from .protocol.verdict import Reason
from .stopping.stop import Stop

# What is added to a message to explain the exit codes that shells give a meaning.
_EXIT_CODE_HINTS = {
    126: " (a command could not be run)",
    127: " (a command was not found)",
    137: " (SIGKILL)",
    141: " (SIGPIPE: a reader such as head left early, which pipefail counts as a failure)",
}
_QUOTED_LINE_BYTES = 300  # the most that a message quotes of a failing line


class EndMessages:
    """Builds the status messages of one pod, with Secrets masked."""

    def __init__(self, workspace: Workspace, reporter: Reporter) -> None:
        self.subject = "the script" if workspace.has_script(layout.SCRIPT) else "the command"
        self.failing_line = ""  # describes the line at which the script failed, once `script_ended` has found it
        self._scripts = workspace.scripts
        self._plan = workspace.plan
        self._mask = reporter.mask
        self._as_message = reporter.as_message
        self._last_errors = reporter.last_errors

    def cannot_start(self, error: CannotStart) -> str:
        """Returns the message for a script or hook that could not be started."""
        return f"cannot start: {self._mask(str(error))}"

    def script_ended(self, code: int | None, *, succeeded: bool) -> tuple[str, int | None]:
        """Returns the message for a script that ended by itself, and the number of the line that failed.

        The number is None if the line is unknown, or is in a file that the script sourced.
        """
        summary = f"{self.subject} {describe_exit(code)}"
        failure = None if succeeded else self._scripts.find_failure(layout.SCRIPT, self._last_errors())
        if not failure:
            return summary, None
        self.failing_line = f"{self._describe_line(failure)} {describe_exit(failure.code or code)}"
        message = self.failing_line if failure.code in (code, None) else f"{self.failing_line}; {summary}"
        return message, None if failure.file else failure.line

    def skipped(self, skip_mark: bytes) -> str:
        """Returns the message for a script that ran `shelljob skip` and succeeded, with the reason if it gave one."""
        why = self._as_message(skip_mark)
        return f"{self.subject} skipped its work" + (f": {why}" if why else "")

    def hook_ended(self, script_name: str, code: int | None, stop: Stop, place: str, *, in_time: bool) -> str:
        """Returns the message for a hook that has ended: where it was stopped, or its exit code and failing line."""
        if not in_time:
            timed_out = f"did not end within {self._plan.hook_timeout:g}s, its hooks.timeout"
            return f"{timed_out}; stopped {place}" if place else timed_out
        if stop.interrupt:
            return self.stopped(stop, place, "the start hook ")
        failure = self._scripts.find_failure(script_name, [])
        return f"{describe_exit(code)} at {self._describe_line(failure)}" if failure else describe_exit(code)

    def stopped(self, stop: Stop, place: str = "", subject: str = "") -> str:
        """Returns the message for an interrupted script or hook: any timeout that ran out, and how the stop ended.

        `place` is the masked phrase that says where the script or hook was, if that is known.
        """
        assert stop.interrupt
        timeouts = {
            Reason.TIMEOUT: f"its timeout of {duration_text(self._plan.timeout or 0)} ran out",
            Reason.TOTAL_TIMEOUT: "its totalTimeout ran out",
            Reason.OPERATOR_LOST: f"its operatorTimeout of {duration_text(self._plan.operator_timeout or 0)} ran out",
        }
        grace = f"{stop.interrupt.grace:g}s"
        stop_start = f"SIG{self._plan.signal}" if stop.signalled and not stop.refused else "the interrupt"
        if not stop.killed:
            ending = f"ended {stop.interrupt.used:.1f}s after {stop_start}, within its grace of {grace}"
        elif stop.interrupt.grace:
            ending = f"killed at the end of its grace of {grace} after {stop_start}"
        else:
            ending = "killed at once"
        opening = f"{timeouts.get(stop.interrupt.cause, 'stopped' if place else '')} {place}".strip()
        return "; ".join(filter(None, (opening, subject + ending)))

    def _describe_line(self, failure: Failure) -> str:
        """Returns "FILE line N: TEXT" for a failing line, shortened, and masked unless the job itself has that line."""
        # Anyone who can read the job can look a public line up, so a mask in it would show what the secret is.
        text = failure.text if self._scripts.is_public(failure.text) else self._mask(failure.text)
        shown = text.encode()[:_QUOTED_LINE_BYTES].decode(errors="ignore")
        place = f"{self._mask(failure.file)} line {failure.line}".lstrip()
        return f"{place}: {shown}{'' if shown == text else '...'}"


def describe_exit(code: int | None) -> str:
    """Returns "exited with code N", with a hint if the code has a usual meaning."""
    return f"exited with code {code}{_EXIT_CODE_HINTS.get(code or 0, '')}"
