"""The supervisor's entry point."""

import os

from . import layout
from .events import STOP_SIGNALS, Events


def main(root: str = layout.ROOT, report: str = layout.REPORT) -> None:
    """`root` holds the folders `inbox`, `state` and `bin`. Does not return."""
    events = Events(STOP_SIGNALS)

    # Imported only now, so that a stop signal is held for us as early as can be.
    from .monitor import Monitor
    from .supervisor import Supervisor
    from .workspace import Workspace

    inbox, state, commands = (
        root + path.removeprefix(layout.ROOT) for path in (layout.INBOX, layout.STATE, layout.BIN)
    )
    workspace = Workspace(inbox, state, commands)
    monitor = Monitor(events, workspace.plan, inbox, state)
    os._exit(Supervisor(monitor, workspace, report).run())  # nothing is buffered, and the tear-down takes milliseconds
