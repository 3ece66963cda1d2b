"""The supervisor's entry point."""

import gc
import os

from .protocol import layout
from .system.events import STOP_SIGNALS, Events


def main(root: str = layout.ROOT, report: str = layout.REPORT) -> None:
    """`root` holds the folders `inbox`, `state` and `bin`. Any arguments are the job's command. Does not return."""
    events = Events(STOP_SIGNALS)

    gc.disable()  # imports leave next to no garbage, and looking for it takes a millisecond
    # Imported only now, so that a stop signal is held for us as early as can be.
    from .launch.spawn import take_arguments
    from .launch.workspace import Workspace
    from .output.evidence import Evidence
    from .output.masking import Secrets
    from .output.relay import Relay
    from .stopping.monitor import Monitor
    from .supervisor import Supervisor

    gc.enable()
    inbox, state, commands = (
        root + path.removeprefix(layout.ROOT) for path in (layout.INBOX, layout.STATE, layout.BIN)
    )
    workspace = Workspace(inbox, state, commands, take_arguments())
    plan = workspace.plan
    monitor = Monitor(events, plan, inbox, state)
    evidence = Evidence(report, Secrets(workspace.secret_values, workspace.scripts.public_texts))
    events.after_writes(report, evidence.record)  # the script's `>` has emptied the file
    relay = Relay(evidence if plan.keep_tail else None)
    try:
        code = Supervisor(monitor, workspace, evidence, relay).run()
    except BaseException:
        relay.bypass()  # or the traceback would be lost
        raise
    os._exit(code)  # nothing is buffered, and the tear-down takes milliseconds
