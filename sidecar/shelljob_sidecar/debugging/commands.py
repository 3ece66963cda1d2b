"""The in-pod command's `ps`, `shell` and `script`, which a person runs through `kubectl exec`.

Each returns its exit code, and raises CannotStart with a text for that person.
"""

import os
import signal
import sys
import time
from functools import partial
from typing import NoReturn

from ..launch.run_context import RunContext
from ..launch.spawn import CannotStart, Launch, container_environment, find_executable, launch_of_command, spawn
from ..launch.workspace import Workspace
from ..messages import describe_exit
from ..protocol import layout
from ..protocol.report import as_printable
from ..system.event_loop import STOP_SIGNALS, adopt_orphans

_START_SECONDS = 10  # a container counts as running a moment before its supervisor is ready
_POLL_SECONDS = 0.02


def run(state: str, args: list[str]) -> int:
    """Runs the subcommand that the first of `args` names, and returns its exit code."""
    name, *words = args
    try:
        context = _await_context(state)
        if name == "ps":
            return _print_processes(context)
        os.chdir(context.directory)
        return _run_script(context) if name == "script" else _open_shell(context, words)
    except CannotStart as error:
        print(f"shelljob: {error}", file=sys.stderr)
        return 2 if name == "ps" else 127


def _await_context(state: str) -> RunContext:
    """Returns how the job is run, as soon as the supervisor has said so."""
    deadline = time.monotonic() + _START_SECONDS
    while not os.path.islink(f"{state}/{layout.CONTEXT}"):
        if time.monotonic() > deadline:
            raise CannotStart("the supervisor has started nothing")
        time.sleep(_POLL_SECONDS)
    return RunContext.load(state)


def _workspace_of(context: RunContext) -> Workspace:
    """Returns a copy of the supervisor's workspace."""
    return Workspace(context.folders, context.command, container_environment(context.supervisor))


def _print_processes(context: RunContext) -> int:
    from . import process_list  # imports psutil, for which a shell need not wait

    print("\n".join(process_list.lines(context)))
    return 0


def _open_shell(context: RunContext, command: list[str]) -> int:
    """Runs the command, or else an interactive shell, with the script's variables and the caller's TERM."""
    search = context.environment["PATH"].split(":")
    command = command[1:] if command[:1] == ["--"] else command
    launch = launch_of_command(command, search) if command else _interactive_shell([*search, "/bin"])
    terminal = {name: value for name, value in os.environ.items() if name == "TERM"}
    become_shell = partial(_exec, launch, context.environment | terminal)
    if not context.debug:
        # The shell stays a subreaper. Otherwise its orphans would pass to the supervisor, and a stop wait for them.
        adopt_orphans()
        become_shell()
    from . import debug_shell

    if not command:
        what = "command" if context.command else f"script, {context.script},"
        print(as_printable(f"shelljob: to run the job's {what} as the job would, type: shelljob script"), flush=True)
    return debug_shell.run(_workspace_of(context), context.script, become_shell, is_interactive=not command)


def _interactive_shell(search: list[str]) -> Launch:
    """Returns how to start bash, or else sh. Bash reads no start-up file, as that could change the variables."""
    if bash := find_executable("bash", search):
        return Launch(bash, [bash, "--norc"], {})
    if sh := find_executable("sh", search):
        return Launch(sh, [sh], {})
    raise CannotStart("this image has no shell: neither bash nor sh is on its PATH; name a command to run instead")


def _exec(launch: Launch, environment: dict[str, str]) -> NoReturn:
    """Replaces this process with the program, which inherits no signal that is ignored or blocked here."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.execve(launch.executable, launch.words, environment)


def _run_script(context: RunContext) -> int:
    """Runs the job's script or command as the supervisor would, says how it ended, and returns its exit code.

    The script's file is read again, so that a person can try a change. The script stays in this process's group, where
    Ctrl-C reaches it.
    """
    if not context.debug:
        raise CannotStart("the script is run by the job itself; only a job from `shelljob debug` leaves that to you")
    workspace = _workspace_of(context)
    launch = workspace.scripts.prepare_again(context.script, workspace.plan.args)
    workspace.allow_skip()
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # this process is to outlive the script's clean-up
    code = os.waitstatus_to_exitcode(os.waitpid(spawn(launch, context.environment, new_session=False), 0)[1])
    code = code if code >= 0 else 128 - code
    message = f"the {'command' if context.command else 'script'} {describe_exit(code)}"
    if code not in workspace.plan.success_codes and (failure := workspace.scripts.find_failure(layout.SCRIPT, [])):
        message = f"{failure.file} line {failure.line}: {failure.text} {describe_exit(failure.code or code)}".lstrip()
    print(f"shelljob: {as_printable(message)}", file=sys.stderr)
    return code
