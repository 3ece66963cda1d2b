"""Real database servers, each on a socket in a temporary folder and on no network but the loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support import unavailable, until

# Neither server runs as root.
_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


class Database(NamedTuple):
    client: str
    option: str  # that comes before a statement
    activity: str  # a query for the statements that others are running

    def ask(self, statement, check=True):
        words = [*self.client.split(), self.option, statement]
        return subprocess.run(words, capture_output=True, text=True, check=check).stdout.strip()

    def is_running(self, text):
        return text in self.ask(self.activity)


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=":".join(folders)) or unavailable(f"{name} is not installed")


@contextmanager
def _folder():
    """Not one of pytest's, which only their owner can enter."""
    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER["user"])
        yield folder


@contextmanager
def _serving(database, folder, install, serve, stop):
    options = {"cwd": folder, "stdout": subprocess.DEVNULL, **_USER}
    subprocess.run(install, check=True, **options)
    with subprocess.Popen(serve, **options) as server:
        try:
            until(lambda: database.ask("select 1", check=False) == "1")
            yield database
        finally:
            server.send_signal(stop)


@contextmanager
def postgresql(port=None):
    """With a port, the server listens on that port of the loopback address too, and the client uses it."""
    with _folder() as folder:
        activity = "select query from pg_stat_activity where state = 'active' and pid <> pg_backend_pid()"
        address = f"127.0.0.1 -p {port}" if port else folder
        database = Database(f"psql -XAt -h {address} -U test -d postgres", "-c", activity)
        install = [program("initdb"), "--no-sync", "--auth=trust", "--username=test", "data"]
        serve = [program("postgres"), "-D", "data", "-k", folder, "-F"]
        serve += ["-h", "127.0.0.1", "-p", str(port)] if port else ["-h", ""]
        with _serving(database, folder, install, serve, signal.SIGQUIT):
            yield database


@contextmanager
def mariadb():
    with _folder() as folder:
        activity = "select info from information_schema.processlist where id <> connection_id()"
        database = Database(f"mariadb --no-defaults -N -S {folder}/socket test", "-e", activity)
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        install = [program("mariadb-install-db"), *common]
        serve = [program("mariadbd"), *common, f"--socket={folder}/socket", "--skip-networking", "--skip-grant-tables"]
        with _serving(database, folder, install, serve, signal.SIGKILL):
            yield database
