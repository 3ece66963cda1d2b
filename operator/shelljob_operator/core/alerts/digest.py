"""How many events become few words: repeats are held back, and past twenty they are only counted."""

from collections import Counter
from collections.abc import Iterable

from ...api.alert import AlertStatus, Event, Hold
from ...api.delivery import MOST_EVENTS
from .events import with_log_lines

_MOST_PARENTS = 500  # the news of any more is not held, which keeps the status small
_MOST_KINDS = 10  # of one parent's news; past them, failures differ by their reason alone


def folded(events: Iterable[Event]) -> list[Event]:
    """Those that some URL has had already are counted apart, so that a dead URL costs the others no detail."""
    kept: list[Event] = []
    counts: dict[tuple[str, ...], Event] = {}
    told: Counter[bool] = Counter()
    for event in events:
        if event.reason and told[bool(event.reached)] < MOST_EVENTS:
            told[bool(event.reached)] += 1
            kept.append(event)
            continue
        blank = Event(event=event.event, time=event.time, count=0, reached=event.reached)
        count = counts.setdefault((event.event, *(event.reached or ())), blank)
        count.count, count.time = count.count + event.count, max(count.time, event.time)
    return [*kept, *counts.values()]


class Holds:
    """Puts events in `status.pending`, at once or after `minInterval`.

    A recovery ends the holds on its parent's bad news, so that the next failure is told at once. It is then held
    itself, so that a schedule which flaps makes few messages, and the last word is never a stale "Recovered".
    """

    def __init__(self, status: AlertStatus, interval: float, now: float) -> None:
        self._status = status
        self._interval = interval
        self._now = now

    @property
    def next_release(self) -> float | None:
        holds = (hold for holds in self._status.holds.values() for hold in holds if hold.held)
        return min((hold.since + self._interval for hold in holds), default=None)

    def release_what_is_due(self) -> None:
        for parent, holds in list(self._status.holds.items()):
            if any(hold.held and self._is_over(hold) for hold in holds):
                self._release(parent)
            self._status.holds[parent] = [hold for hold in self._status.holds[parent] if not self._is_over(hold)]
            if not self._status.holds[parent]:
                del self._status.holds[parent]

    def offer(self, event: Event) -> None:
        hold = next((one for one in self._of(event.parent) if one.news == self._news(event)), None)
        if hold:
            event.count += hold.held.count if hold.held else 0
            hold.held = with_log_lines(event, 0) if len(self._status.holds) > MOST_EVENTS else event
            self._of(event.parent).remove(hold)
            self._of(event.parent).append(hold)
            return
        would_go_stale = any(one.held and one.held.event == "Recovered" for one in self._of(event.parent))
        if event.event == "Recovered" or would_go_stale:
            self._release(event.parent)
        self._tell(event)

    def _of(self, parent: str | None) -> list[Hold]:
        return self._status.holds.get(parent or "", [])

    def _is_over(self, hold: Hold) -> bool:
        return self._now >= hold.since + self._interval

    def _release(self, parent: str | None) -> None:
        """All of one parent's together, so that they are read in the order in which they came."""
        for event in [hold.held for hold in self._of(parent) if hold.held]:
            self._tell(event)

    def _tell(self, event: Event) -> None:
        holds, parent = self._status.holds, event.parent
        self._status.pending.append(event)
        if parent and self._interval and event.event != "Succeeded" and (parent in holds or len(holds) < _MOST_PARENTS):
            stays = [hold for hold in self._of(parent) if hold.held or event.event != "Recovered"]
            news = self._news(event)
            holds[parent] = [*(hold for hold in stays if hold.news != news), Hold(news=news, since=self._now)]

    def _news(self, event: Event) -> str:
        """Returns what makes an event a repeat of another. A failure at another line, or with another code, is none."""
        exact = " ".join(str(one) for one in (event.event, event.reason, event.exit_code, event.failed_line) if one)
        known = [hold.news for hold in self._of(event.parent)]
        return exact if exact in known or len(known) < _MOST_KINDS else f"{event.event} {event.reason}"
