"""How a script or a hook ended, in words. Whatever a user wrote is masked before it is cut."""

from .launch.failing_line import Failure
from .launch.spawn import CannotStart
from .launch.workspace import Workspace
from .output.evidence import Evidence
from .protocol import layout
from .protocol.verdict import Reason
from .stopping.stop import Stop

_SHELL_CODES = {
    126: " (a command could not be run)",
    127: " (a command was not found)",
    137: " (SIGKILL)",
    141: " (SIGPIPE: a reader such as head left early, which pipefail counts as a failure)",
}
_SHOWN_BYTES = 300  # of a failing line


class Wording:
    def __init__(self, workspace: Workspace, evidence: Evidence) -> None:
        self.subject = "the script" if workspace.has(layout.SCRIPT) else "the command"
        self.failing_line = ""  # the script's, for the log
        self._scripts = workspace.scripts
        self._plan = workspace.plan
        self._masked = evidence.masked
        self._last_errors = evidence.last_errors

    def cannot_start(self, error: CannotStart) -> str:
        return f"cannot start: {self._masked(str(error))}"

    def script_ended(self, code: int | None, *, succeeded: bool) -> tuple[str, int | None]:
        """Also the number of the script's own line that failed."""
        whole = f"{self.subject} {_exited(code)}"
        if succeeded or not (failure := self._scripts.failure(layout.SCRIPT, self._last_errors())):
            return whole, None
        self.failing_line = f"{self._place(failure)} {_exited(failure.code or code)}"
        message = self.failing_line if failure.code in (code, None) else f"{self.failing_line}; {whole}"
        return message, None if failure.file else failure.line

    def hook_ended(self, program: str, code: int | None) -> str:
        failure = self._scripts.failure(program, [])
        return f"{_exited(code)} at {self._place(failure)}" if failure else _exited(code)

    def stopped(self, stop: Stop, subject: str = "") -> str:
        assert stop.interrupt
        timeouts = {
            Reason.TIMEOUT: f"its timeout of {self._plan.timeout or 0:g}s ran out; ",
            Reason.TOTAL_TIMEOUT: "its totalTimeout ran out; ",
            Reason.OPERATOR_LOST: f"its operatorTimeout of {self._plan.operator_timeout or 0:g}s ran out; ",
        }
        grace = f"{stop.interrupt.grace:g}s"
        what = f"SIG{self._plan.signal}" if stop.signalled and not stop.refused else "the interrupt"
        if not stop.killed:
            how = f"ended {stop.interrupt.used:.1f}s after {what}, within its grace of {grace}"
        elif stop.interrupt.grace:
            how = f"killed at the end of its grace of {grace} after {what}"
        else:
            how = "killed at once"
        return timeouts.get(stop.interrupt.cause, "") + subject + how

    def _place(self, failure: Failure) -> str:
        # A mask in a line that anyone can look up would give the value away.
        text = failure.text if self._scripts.is_public(failure.text) else self._masked(failure.text)
        shown = text.encode()[:_SHOWN_BYTES].decode(errors="ignore")
        place = f"{self._masked(failure.file)} line {failure.line}".lstrip()
        return f"{place}: {shown}{'' if shown == text else '...'}"


def _exited(code: int | None) -> str:
    return f"exited with code {code}{_SHELL_CODES.get(code or 0, '')}"
