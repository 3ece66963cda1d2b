"""Breaks one of the operator's guards against a race, to show that the guard matters and that the model notices.

A guard is broken by replacing a function, never by editing its text, so the tables survive any change of wording.
"""

import inspect
import re
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import NamedTuple

import pytest

from tests.unit.model.search import failure_of

SEEDS = 500


class Guard(NamedTuple):
    found_by: Callable  # a scene, or a story to search
    harm: str  # a pattern for the message of the promise that fails
    function: FunctionType
    broken: Callable  # takes the function's place, and is given the sound function before that function's arguments


def always(value):
    """Returns a replacement that gives this value, whatever it is asked."""
    return lambda sound, *args, **kwargs: value


def scenes_of(guards):
    """Returns the scenes that a table of guards uses."""
    scenes = {guard.found_by for guard in guards.values() if inspect.isfunction(guard.found_by)}
    return sorted(scenes, key=lambda scene: scene.__name__)


def _call_replacement(*args, _replacement, **kwargs):
    return _replacement(*args, **kwargs)


def _replace(function, broken, monkeypatch):
    """Swaps the function's code, so that every module which has imported the function gets the replacement."""
    sound = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    sound.__kwdefaults__ = function.__kwdefaults__
    monkeypatch.setattr(function, "__code__", _call_replacement.__code__)
    monkeypatch.setattr(function, "__kwdefaults__", {"_replacement": partial(broken, sound)})


def assert_the_model_notices(guard, monkeypatch):
    """Breaks the guard, and asserts that the model then reports the very harm that the guard is there to prevent."""
    assert not re.search(guard.harm, ""), "this pattern would accept any failure"
    _replace(guard.function, guard.broken, monkeypatch)
    if inspect.isfunction(guard.found_by):
        with pytest.raises(AssertionError, match=guard.harm):
            guard.found_by()
    else:
        errors = (failure_of(guard.found_by, seed) for seed in range(SEEDS))
        assert any(isinstance(error, AssertionError) and re.search(guard.harm, str(error)) for error in errors)
