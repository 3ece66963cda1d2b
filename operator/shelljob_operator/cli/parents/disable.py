"""Does the work of `shelljob disable` and `enable`."""

import time
from collections.abc import Sequence

from ...actions.disable import disable_request, disable_schedule, enable_schedule
from ...kube.resources import SCHEDULES
from ...views.objects import bare_name
from ..bulk import Outcome, act_on_each
from ..output.terminal import CommandError, local_time, period_text, say
from ..parsing.times import parse_relative_time
from ..session import Session, report_disconnect


async def disable(
    session: Session,
    given: Sequence[str],
    selector: str | None,
    start_text: str | None,
    until_text: str | None,
    output_format: str | None,
) -> int:
    """Disables the named or selected schedules, for a period or until they are enabled, and returns the exit code."""
    now = time.time()
    start = None if start_text is None else parse_relative_time(now, "--from", start_text)
    begins = now if start is None else start
    until = None if until_text is None else parse_relative_time(begins, "--until", until_text)
    if until is not None and until <= max(now, begins):
        raise CommandError(f"--until: {local_time(until, with_zone=True)} is in the past, or not after --from")
    request = disable_request(start, until)
    period = period_text(start, until)

    async def act(name: str) -> Outcome:
        result = await disable_schedule(
            session.client, session.namespace, name, request, dry_run=session.dry_run, on_disconnect=report_disconnect
        )
        if period and result.lasting_cause:
            say(f"{name} stays disabled outside this window too: {result.lasting_cause}", "yellow")
        return Outcome(result.schedule, f"disabled {period}" if period else "disabled")

    return await act_on_each(session, await _schedule_names(session, given, selector), output_format, act)


async def enable(session: Session, given: Sequence[str], selector: str | None, output_format: str | None) -> int:
    """Lets the named or selected schedules run again, and returns the exit code."""

    async def act(name: str) -> Outcome:
        result = await enable_schedule(
            session.client, session.namespace, name, dry_run=session.dry_run, on_disconnect=report_disconnect
        )
        if result.is_suspended:
            say(f"{name} is still suspended: unset spec.suspend", "yellow")
        return Outcome(result.schedule, "enabled")

    return await act_on_each(session, await _schedule_names(session, given, selector), output_format, act)


async def _schedule_names(session: Session, given: Sequence[str], selector: str | None) -> list[str]:
    """Returns the names of the schedules to act on: the given names, or else all that match the selector, if any."""
    if given:
        return [bare_name(SCHEDULES, name) for name in given]
    schedules = await session.client.items(SCHEDULES, session.namespace, metadata_only=True, labelSelector=selector)
    if not schedules:
        matching = f" matches {selector}" if selector else ""
        raise CommandError(f"no ShellCronJob in namespace {session.namespace}{matching}")
    return [schedule["metadata"]["name"] for schedule in schedules]
