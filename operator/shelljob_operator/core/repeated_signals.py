"""Decides whether a signal to the `shelljob` command is a new request to stop, or a duplicate to be ignored.

The first signal is a request, which cancels the job. After that, only a repeat of a signal that was already received is
a request, which kills the script. So Ctrl-C twice makes two requests, but SIGINT followed by SIGTERM makes one.

The command line and the local driver both need this, so it has a file of its own in a layer below them.
"""

# `timeout`, and wrappers that forward a signal which the whole process group got anyway, deliver it twice at once.
_DUPLICATE_SECONDS = 0.02


class StopSignalFilter:
    """A filter that picks out the signals which are separate requests to stop, and ignores duplicates."""

    def __init__(self) -> None:
        self._last_times: dict[int, float] = {}  # by signal number

    def is_new_request(self, now: float, number: int) -> bool:
        """Records a signal, and returns whether it is a new request to stop rather than a duplicate of an earlier one.

        The first signal counts. After that, only a repeat of a signal that has come before does, as CI runners send
        SIGINT and then SIGTERM for a single cancel.
        """
        if number not in self._last_times:
            self._last_times[number] = now
            return len(self._last_times) == 1
        if now - self._last_times[number] < _DUPLICATE_SECONDS:
            return False
        self._last_times[number] = now
        return True
