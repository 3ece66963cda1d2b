"""Remembers where a log stream broke off, so that reading the log again neither loses nor repeats a byte."""

from collections import Counter

_SECOND_LENGTH = len("2000-01-01T00:00:00")
_KEPT_SECONDS = 3  # stdout and stderr are stamped apart, so a line can be older than the line before it


class LogPosition:
    """The position in one pod's log, across any number of streams that were requested with timestamps.

    The kubelet can start a stream only at a whole second. So this counts the bytes that were returned for each of the
    last few seconds, and on a new stream skips as many.
    """

    def __init__(self) -> None:
        self._returned_bytes: Counter[bytes] = Counter()  # by the second of their timestamp
        self._zone = b"Z"  # how the kubelet's timestamps end
        self.start_stream()

    @property
    def has_read_any(self) -> bool:
        """Returns whether any line of the log has been read."""
        return bool(self._returned_bytes)

    def start_stream(self) -> str | None:
        """Prepares for a new stream, and returns the `sinceTime` to request it with, or None for the whole log."""
        self._bytes_to_skip = self._returned_bytes.copy()
        self._second: bytes | None = None  # the second of the line that is being read, or None between lines
        self._partial_stamp = b""  # the start of a timestamp that the last chunk cut off
        return (min(self._returned_bytes) + self._zone).decode() if self._returned_bytes else None

    def new_text(self, chunk: bytes) -> bytes:
        """Returns a stream's next chunk without its timestamps, and without any text that was returned before."""
        texts = []
        pieces = (self._partial_stamp + chunk).split(b"\n")
        self._partial_stamp = b""
        last = len(pieces) - 1
        for index, piece in enumerate(pieces):
            ends_line = index < last
            text = piece + b"\n" if ends_line else piece
            if self._second is None:
                stamp, space, text = text.partition(b" ")
                if not space:
                    self._partial_stamp = b"" if ends_line else stamp
                    continue
                if stamp[10:11] != b"T":  # no timestamp: the kubelet's own complaint, not a line of the log
                    continue
                self._second = stamp[:_SECOND_LENGTH]
                self._zone = stamp[_SECOND_LENGTH:].lstrip(b".0123456789")
            if skip := self._bytes_to_skip.get(self._second):
                self._bytes_to_skip[self._second] = max(0, skip - len(text))
                text = text[skip:]
            self._returned_bytes[self._second] += len(text)
            texts.append(text)
            if ends_line:
                self._second = None
        for second in sorted(self._returned_bytes)[:-_KEPT_SECONDS]:
            del self._returned_bytes[second]
        return b"".join(texts)
