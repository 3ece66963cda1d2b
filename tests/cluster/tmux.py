"""A person's terminal: a tmux server of the test's own, with one window in which a shell runs."""

import shutil
import tempfile
from contextlib import contextmanager

from tests.cluster.harness import command
from tests.support import unavailable, until


class Window:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words, **options):
        return command("tmux", "-S", self.socket, "-f", "/dev/null", *words, **options).stdout

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    @property
    def shell_pid(self):
        return int(self.tmux("display-message", "-p", "#{pane_pid}"))

    def enter(self, line):
        self.tmux("send-keys", "-l", line, ";", "send-keys", "Enter")

    def shows(self, text):
        until(lambda: text in self.screen, 60, lambda: self.screen)

    def close(self):
        """Hangs up on all that runs in the window."""
        self.tmux("kill-server", check=False)


@contextmanager
def window():
    if not shutil.which("tmux"):
        unavailable("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        opened = Window(f"{folder}/socket")
        opened.tmux("new-session", "-d", "-x", "100", "-y", "30", "bash --norc")
        try:
            yield opened
        finally:
            opened.close()
