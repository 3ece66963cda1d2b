"""Events in words, within the room that a service gives."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..api.delivery import MOST_EVENTS
from ..api.values import Json

Quote = Callable[[str], str]  # sets text from a script apart
_NUMBERS = {"exitCode": "exit code", "failedLine": "line"}


class Message(NamedTuple):
    title: str
    body: str


def indented(text: str) -> str:
    return "\n".join(f"| {line}" for line in text.split("\n"))


def fenced(text: str) -> str:
    """Nothing in it can close the fence."""
    return "```\n" + text.replace("`", "`\N{ZERO WIDTH SPACE}") + "\n```"


def compose(namespace: str, events: Sequence[Json], room: int, quote: Quote = indented) -> Message:
    """Where room is short, log lines go first, and then the later events become counts."""
    title = _title(namespace, events)
    named = [event for event in events if "reason" in event]
    counted = [event for event in events if "reason" not in event]
    most = min(len(named), MOST_EVENTS)
    choices = [(most, lines) for lines in (20, 10, 5, 2, 1)] + [(shown, 0) for shown in range(most, -1, -1)]
    for shown, lines in choices:
        parts = [_paragraph(event, lines, quote) for event in named[:shown]]
        if rest := [*named[shown:], *counted]:
            parts.append(f"{'And ' if shown else ''}{_tally(rest)}.\nSee: {rest[-1]['command']}")
        if len(title) + len(body := "\n\n".join(parts)) <= room:
            break
    return Message(title, body)


def _title(namespace: str, events: Sequence[Json]) -> str:
    if len(events) == 1 and (subject := events[0].get("parent") or events[0].get("job")):
        return f"ShellJob in {namespace}: {subject} {events[0]['event']}"
    return f"ShellJob in {namespace}: {_tally(events)}"


def _tally(events: Sequence[Json]) -> str:
    counts: Counter[str] = Counter()
    for event in events:
        counts[event["event"]] += event["count"]
    return ", ".join(f"{count} {event}" for event, count in counts.items())


def _paragraph(event: Json, log_lines: int, quote: Quote) -> str:
    subject = " of ".join(event[part] for part in ("job", "parent") if part in event)
    when = f"{event['time'][:19].replace('T', ' ')} UTC"
    facts = [event["reason"]] if subject else []
    facts += [f"{name} {event[key]}" for key, name in _NUMBERS.items() if key in event]
    facts.append(f"{event['count']} times, last at {when}" if event["count"] > 1 else when)
    sentence = ": ".join(filter(None, (event["event"], subject, event["message"])))
    lines = [f"{sentence} ({', '.join(facts)})"]
    if "followers" in event:
        lines.append(f"These will not run because of it: {', '.join(event['followers'])}")
    if log_lines and "detail" in event:
        lines.append(quote(event["detail"]))
    if log_lines and "logTail" in event:
        lines += ["Its last lines:", quote("\n".join(event["logTail"].split("\n")[-log_lines:]))]
    return "\n".join([*lines, f"See: {event['command']}"])
