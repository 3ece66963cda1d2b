"""Samples, and the table's lines."""

import statistics
import time
from typing import NamedTuple


class Samples(list):
    unit = "s"

    @property
    def median(self):
        return statistics.median(self)

    def __str__(self):
        scale, unit = (1000, "ms") if self.unit == "s" and self.median < 1 else (1, self.unit)
        low, median, high = (
            f"{value * scale:.3g}" if value * scale < 1000 else f"{value * scale:.0f}"
            for value in (min(self), self.median, max(self))
        )
        return f"{median} {unit}".strip() + (f" ({low} to {high})" if low != high else "")


def samples(values, unit="s"):
    made = Samples(values)
    made.unit = unit
    return made


def in_turn(times, *measures, unit="s"):
    """Each measure so many times, taking turns, so that a busy spell hits them alike."""
    rounds = [[measure() for measure in measures] for _ in range(times)]
    return [samples(column, unit) for column in zip(*rounds, strict=True)]


def timed(action, *args, **options):
    start = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - start


class Line(NamedTuple):
    measure: str
    ours: object
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self):
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.measure} | {self.ours} | {self.peer} | {self.ratio} | {self.target} | {verdict} |"


def sooner(measure, ours, peer_name, peer, target):
    ratio = peer.median / ours.median
    return Line(measure, ours, f"{peer_name}: {peer}", f"{ratio:.3g}x sooner", f"{target:g}x sooner", ratio >= target)


def faster(measure, ours, peer_name, peer, target=None):
    ratio = ours.median / peer.median
    wanted, met = (f"{target:g}x the rate", ratio >= target) if target else ("", None)
    return Line(measure, ours, f"{peer_name}: {peer}", f"{ratio:.3g}x the rate", wanted, met)


def within(measure, ours, peer_name, peer, target=None):
    ratio = ours.median / peer.median
    wanted, met = (f"within {target:g}x", ratio <= target) if target else ("", None)
    return Line(measure, ours, f"{peer_name}: {peer}", f"{ratio:.3g}x", wanted, met)


def at_most(measure, ours, limit, peer_name=None, peer=None):
    line = within(measure, ours, peer_name, peer) if peer else Line(measure, ours)
    return line._replace(target=f"at most {samples([limit], ours.unit)}", met=ours.median <= limit)
