"""Workers made of real programs that have threads, pools or children, and the servers that they need.

Each writes `armed N` to the ledger when it is at work, waits while the file `hold-N` exists, and then writes `over N`.
If it is stopped in between, its clean-up writes `cleaned N`.
"""

import getpass
import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.local.databases import program
from tests.support import until

_PYTHON = f"""#!{sys.executable} -IS
import os, signal, sys, threading, time
def note(word):
    with open("ledger", "a") as ledger:
        print(word, sys.argv[1], file=ledger)
def is_held():
    return os.path.exists(f"hold-{{sys.argv[1]}}")
"""
_THREADS = """
def clean_up(*_):
    note("cleaned")
    os._exit(1)
signal.signal(signal.SIGTERM, clean_up)
for _ in range(4):
    threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
note("armed")
time.sleep(999 * is_held())
note("over")
"""
_POOL = """
import multiprocessing
stopped = []
with multiprocessing.get_context("fork").Pool(2) as pool:
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(1))
    note("armed")
    while not stopped and is_held():
        pool.map(time.sleep, [0.05, 0.05])
    note("cleaned" if stopped else "over")
sys.exit(len(stopped))
"""
# A second signal would end it before its clean-up.
_NODE = """
const fs = require("fs"), number = process.argv[2], note = word => fs.appendFileSync("ledger", `${word} ${number}\\n`)
process.once("SIGTERM", () => setTimeout(() => { note("cleaned"); process.exit(1) }, 100))
note("armed")
if (fs.existsSync(`hold-${number}`)) setInterval(() => {}, 1000); else note("over")
"""
# The clean-up goes through the tunnel, to the greeting of the server itself.
_THROUGH_A_TUNNEL = """#!/bin/bash
ssh -F ssh-config -L "./tunnel-$1:$(sed -n 's/^#//p' ssh-config)" -N test &
greets() { curl -s --http0.9 --unix-socket "tunnel-$1" http://test 2>/dev/null | grep -q SSH; }
until [ -S "tunnel-$1" ]; do sleep 0.01; done
trap 'sleep 0.1; greets "$1" && echo "cleaned $1" >> ledger; kill $!; exit 1' TERM
echo "armed $1" >> ledger
if [ -e "hold-$1" ]; then sleep 999; fi
echo "over $1" >> ledger
trap - TERM; kill $!; wait
"""
_RESTIC = """#!/bin/sh
# More than a pipe holds, so the worker starts only when restic has its lock and is reading.
{ head -c 100000 /dev/zero; ./worker "$1"; } |
  RESTIC_PASSWORD=test restic -q --no-cache -r repository backup --stdin > /dev/null
"""
FILES = {
    "threads": _PYTHON + _THREADS,
    "pool": _PYTHON + _POOL,
    "job.js": _NODE,
    "package.json": json.dumps({"scripts": {"job": "node job.js"}}),
    # Make removes a target that it has begun. It must not take half of one for done.
    "Makefile": "final-%:\n\t@echo first > $@; ./worker $*; echo last >> $@\n",
    "through-a-tunnel": _THROUGH_A_TUNNEL,
    "back-up": _RESTIC,
}
_NPM = "npm run --silent --no-update-notifier --logs-max=0"
# Each with what it needs. The slow ones are picked least.
COMMANDS = [
    *[("./threads {n}", None), ("./pool {n}", None), ("make -s final-{n}", None), ("node job.js {n}", None)] * 3,
    (f"{_NPM} job {{n}}", None),
    (f"{_NPM} --script-shell=/bin/bash job {{n}}", None),
    ("./through-a-tunnel {n}", "sshd"),
    ("./back-up {n}", "restic"),
]


def restic_repository(folder):
    words = [program("restic"), "-q", "--no-cache", "-r", folder, "init"]
    subprocess.run(words, env=os.environ | {"RESTIC_PASSWORD": "test"}, check=True)
    for empty in (folder / "data").iterdir():
        empty.rmdir()
    return folder


class Server(NamedTuple):
    config: Path  # for `ssh -F CONFIG test`
    address: str


@contextmanager
def sshd(folder):
    """A server on the loopback address that lets the present user in, with keys of its own."""
    for key in ("host", "user"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "StrictModes": "no",
        "PidFile": "none",
        "UsePAM": "no",
        "KexAlgorithms": "curve25519-sha256",
    }
    (folder / "config").write_text(
        f"#127.0.0.1:{port}\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/user\n"
        "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel QUIET\nBatchMode yes\n"
    )
    words = [program("sshd"), "-D", "-f", "/dev/null", *(f"-o{name}={value}" for name, value in settings.items())]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: subprocess.run([program("ssh"), "-F", folder / "config", "test", "true"]).returncode == 0)
            yield Server(folder / "config", f"127.0.0.1:{port}")
        finally:
            server.terminate()
