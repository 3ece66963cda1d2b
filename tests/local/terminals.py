"""A real terminal with a command in it, as `kubectl exec -it` gives one."""

import os
import pty
import select
import subprocess
import termios
from contextlib import suppress

import psutil

from tests.support import until


class Terminal:
    def __init__(self, words, env=None):
        self._ours, theirs = pty.openpty()
        self.process = subprocess.Popen(words, env=env, cwd="/", preexec_fn=lambda: os.login_tty(theirs))
        os.close(theirs)
        self._screen = b""

    @property
    def screen(self):
        """All that has been printed so far."""
        with suppress(OSError):  # the other end has closed
            while self._ours is not None and select.select([self._ours], [], [], 0)[0]:
                self._screen += os.read(self._ours, 65536)
        return self._screen.decode(errors="replace")

    def type(self, keys):
        os.write(self._ours, keys.encode())
        return self

    def expect(self, text):
        until(lambda: text in self.screen, 30, lambda: f"{text!r} in {self.screen}", every=0.01)
        return self

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._ours, (rows, columns))
        return self

    def hang_up(self):
        if self._ours is not None:
            os.close(self._ours)
        self._ours = None

    def clean_up(self):
        if self.process.poll() is None:
            for process in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            self.process.kill()
        self.process.wait()
        self.hang_up()
