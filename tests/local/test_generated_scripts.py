"""Generated scripts, left alone and stopped. GENERATED_SCRIPTS=2000 runs that many in place of a quick share."""

import gzip
import os
import random
import shutil
import subprocess
import time
import zlib
from contextlib import contextmanager, suppress

import psutil
import pytest

from shelljob_sidecar.protocol.report import Report
from tests.local.script_generator import LAST_ROW, Script
from tests.local.supervisors import Supervisor
from tests.support import until

SEEDS = range(int(os.environ.get("GENERATED_SCRIPTS", 24)))


def lay_out(folder, script, request):
    folder.mkdir()
    (folder / "ledger").touch()
    for name, text in (script.files | script.good).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    if "restic" in script.needs:
        shutil.copytree(request.getfixturevalue("restic_repository"), folder / "repository")
    if "sshd" in script.needs:
        shutil.copy(request.getfixturevalue("sshd").config, folder / "ssh-config")
    return folder


def processes_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


@contextmanager
def supervised(folder, script):
    root = folder.with_suffix(".root")
    process = Supervisor(root, script.text, folder=folder, graceTimeout=20).process
    try:
        yield process, root
        assert processes_in(folder) == []
    finally:
        for survivor in processes_in(folder):
            with suppress(psutil.Error):
                survivor.kill()
        process.wait()


def lines_of(data):
    """In any order, as parts run side by side."""
    return sorted(line for line in data.splitlines() if not line.startswith(b"shelljob: "))


def files_in(folder):
    files = [*folder.iterdir(), *folder.glob("data-*/**/*")]
    return {file.relative_to(folder): lines_of(file.read_bytes()) for file in files if file.is_file()}


@pytest.mark.parametrize("seed", SEEDS)
def test_left_alone_it_does_what_the_plain_shell_does(seed, tmp_path, request):
    script = Script(seed)
    print(script)
    (tmp_path / "script").write_text(script.text)
    plain_folder, folder = lay_out(tmp_path / "plain", script, request), lay_out(tmp_path / "job", script, request)
    plain = subprocess.run(
        [*script.plain_command, "../script"], cwd=plain_folder, stdin=subprocess.DEVNULL, capture_output=True
    )
    with supervised(folder, script) as (process, root):
        assert process.wait(60) == plain.returncode == script.exit_code
    assert lines_of((root / "stdout").read_bytes()) == lines_of(plain.stdout)
    assert lines_of((root / "stderr").read_bytes()) == lines_of(plain.stderr)
    assert files_in(folder) == files_in(plain_folder)


def committed(folder):
    """The data in every file that claims to be whole."""
    found = {file.name: file.read_bytes() for file in folder.glob("final-*")}
    for file in folder.glob("archive-*"):
        with suppress(EOFError, zlib.error, gzip.BadGzipFile):
            if data := file.read_bytes():
                found[file.name] = gzip.decompress(data)
    return found


def is_whole(file):
    return file.exists() and file.read_bytes().endswith(LAST_ROW)


def parts_that(word, folder):
    return {int(line.split()[1]) for line in (folder / "ledger").read_text().splitlines() if line.startswith(word)}


@pytest.mark.parametrize("seed", SEEDS)
def test_stopped_at_any_moment_it_cleans_up_once_and_spoils_nothing(seed, tmp_path, request):
    script, chance = Script(seed), random.Random(seed)
    print(script)
    folder = lay_out(tmp_path / "job", script, request)
    held = {script.workers[-1], *(worker for worker in script.workers if chance.random() < 0.3)}
    for worker in held:
        (folder / f"hold-{worker}").touch()
    due = held | {chance.choice(script.workers)}
    with supervised(folder, script) as (process, root):
        until(lambda: parts_that("armed", folder) & due, every=0.002)
        time.sleep(chance.uniform(0, 0.02))  # the timing is the input here
        process.terminate()
        process.wait(60)
    log = (root / "stdout").read_text() + (root / "stderr").read_text()
    print(log, (folder / "ledger").read_text())
    report = Report.loads((root / "report").read_text())
    assert (report.reason, report.interrupt.killed) == ("Reclaimed", False)
    owed = parts_that("armed", folder) - parts_that("over", folder)
    assert owed - parts_that("cleaned", folder) == set()
    assert [part for part in owed - script.unlogged if f"cleaned {part}\n" not in log] == []
    assert {name: data for name, data in committed(folder).items() if LAST_ROW not in data} == {}
    assert [name for name in script.good if not is_whole(folder / name)] == []
    cleaned = [line for line in (folder / "ledger").read_text().splitlines() if line.startswith("cleaned")]
    assert len(cleaned) == len(set(cleaned))
    assert list(folder.glob("repository/locks/*")) == []
