"""The format of `status.history`, where a schedule, task or alert keeps a line for each run and missed tick."""

from typing import NamedTuple, Self

from shelljob_sidecar.protocol.verdict import Reason

from .values import time_of, time_text

KEPT_LINES = 50  # the length of `status.history`
MISSED = "Missed"  # the result of a tick that got no run
SKIPPED = "Skipped"  # the result of a run that got no job on purpose
_NOTHING = "-"  # the word for a field that has no value
_MESSAGE_LENGTH = 160


class Line(NamedTuple):
    """An entry of a schedule's or task's history: how one run ended, or why one tick was missed."""

    time: float  # when the run ended or the tick was given up
    result: str  # Succeeded, Failed, Cancelled, Missed or Skipped
    reason: str
    job: str | None
    trigger: str
    scheduled_time: float
    duration: str | None = None
    exit_code: int | None = None
    message: str = ""

    @property
    def is_skipped(self) -> bool:
        """Returns whether the run was skipped on purpose, with a job or without one."""
        return self.result == SKIPPED or self.reason == Reason.SKIPPED

    def text(self) -> str:
        """Returns the entry as a stored line: its fields with blanks between them, and the message cut short."""
        words = self._replace(message=" ".join(self.message.split())[:_MESSAGE_LENGTH])._asdict()
        words["time"] = time_text(self.time, "seconds")
        words["scheduled_time"] = time_text(self.scheduled_time, "seconds")
        return " ".join(_NOTHING if word is None else str(word) for word in words.values()).rstrip()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Returns the entry that a stored line of `status.history` holds."""
        time, result, reason, job, trigger, scheduled, duration, code, *message = text.split(" ", 8)
        return cls(
            time=time_of(time),
            result=result,
            reason=reason,
            job=None if job == _NOTHING else job,
            trigger=trigger,
            scheduled_time=time_of(scheduled),
            duration=None if duration == _NOTHING else duration,
            exit_code=None if code == _NOTHING else int(code),
            message="".join(message),
        )
