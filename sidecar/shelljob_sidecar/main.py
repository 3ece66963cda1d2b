"""The supervisor's entry point: blocks the stop signals, builds the supervisor's parts, and runs it."""

import gc
import os

from .protocol import layout
from .system.event_loop import STOP_SIGNALS, EventLoop


def main(root: str = layout.ROOT, report: str = layout.REPORT) -> None:
    """Runs the supervisor, and exits the process with the container's exit code.

    `root` holds the folders `inbox`, `state` and `bin`, and `report` is the path of the termination message. The
    process's own arguments, if there are any, are the job's command.
    """
    events = EventLoop(STOP_SIGNALS)

    gc.disable()  # imports leave next to no garbage, and looking for it takes a millisecond
    # These imports come after the event loop, which blocks the stop signals, so that an early signal is not lost.
    from .launch.run_context import Folders
    from .launch.spawn import container_environment, take_arguments
    from .launch.workspace import Workspace
    from .output.masking import Masker
    from .output.relay import Relay
    from .output.reporter import Reporter
    from .stopping.interrupt_monitor import InterruptMonitor
    from .supervisor import Supervisor

    gc.enable()
    inbox, state, bin_dir = (root + path.removeprefix(layout.ROOT) for path in (layout.INBOX, layout.STATE, layout.BIN))
    workspace = Workspace(Folders(inbox, state, bin_dir, report), take_arguments(), container_environment())
    workspace.create_state_files()
    plan = workspace.plan
    monitor = InterruptMonitor(events, plan, inbox, state)
    reporter = Reporter(report, Masker(workspace.secret_values, workspace.scripts.public_texts))
    # A script that writes its own termination message with `>` empties the file, so the report is written again.
    events.call_after_write(report, reporter.record)
    listing = None
    if plan.lists_items:
        from .output.listing import Listing  # an ordinary job never pays for this import

        listing = Listing(events, reporter.holds_credential)
        if not plan.is_local:
            # A container runtime logs each stream at its own pace, so only a single stream is sure to end in the list.
            os.dup2(1, 2)
    relay = Relay(reporter if plan.keep_tail else None, listing.collect if listing else None)
    try:
        code = Supervisor(monitor, workspace, reporter, relay, listing).run()
    except BaseException:
        relay.bypass()  # the relay's threads end with the process, so the traceback must go straight to the log
        raise
    os._exit(code)  # nothing is buffered, and the interpreter's shutdown would take milliseconds
