"""Applies one action to many objects, for the commands that take several names or a selector."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from ..actions.cancel import CONCURRENT_WRITES
from ..api.values import Json
from .output.terminal import CommandError
from .session import Session

_Target = TypeVar("_Target")


class Outcome(NamedTuple):
    """An object as stored after an action, and the words that are printed after its name, such as "cancelled"."""

    body: Json
    text: str


async def act_on_each(
    session: Session,
    targets: Sequence[_Target],
    output_format: str | None,
    act: Callable[[_Target], Awaitable[Outcome]],
    concurrency: int = CONCURRENT_WRITES,
) -> int:
    """Calls `act` on each target, several at a time, prints the outcomes in order, and returns the exit code.

    An error is printed in its target's place, and makes the exit code 125. The other targets are still acted on.
    """
    slots = asyncio.Semaphore(concurrency)

    async def outcome_or_error(target: _Target) -> Outcome | CommandError:
        async with slots:
            try:
                with session.explaining_errors():
                    return await act(target)
            except CommandError as error:
                return error

    exit_code, tasks = 0, [asyncio.create_task(outcome_or_error(target)) for target in targets]
    tasks.reverse()
    while tasks:  # each task is popped, so that its object's memory is freed once it has been printed
        result = await tasks.pop()
        if isinstance(result, CommandError):
            result.show()
            exit_code = result.exit_code
        else:
            session.print_outcome(result.body, output_format, result.text)
    return exit_code
