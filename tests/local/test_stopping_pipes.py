"""A stop keeps the log and the clean-up, and never passes half the data off as the whole."""

import gzip
import sys

import pytest

from tests.local.runs import BLOCK
from tests.support import summary

# Blocks with its output open and a row written.
DUMP = f"begin() {{ :; }}; dump() {{ echo secret-row; {BLOCK}; echo last-row; }}"
COMMIT = "cat > part && mv part final"
CLEAN_UP = "trap 'sleep 0.2; echo releasing; echo released >&2; touch released' EXIT"


def stop(job, *files):
    """Cancels the job when it is ready. It must end within its grace."""
    status = job.await_file("ready", *files).cancel().finish()
    assert not status["attempts"][-1]["interrupt"]["killed"]
    return status


def test_a_clean_up_behind_a_log_filter_is_logged(run, shell):
    work = f"work() {{ trap exit TERM; {CLEAN_UP}; {BLOCK}; }}"
    stop(job := run(f"#!{shell}\n{work}\nwork 2>&1 | sed 's/^/[job] /'"))
    assert job.has("released")
    assert "[job] releasing\n" in job.log


def test_a_function_in_a_pipeline_cleans_up_beside_the_script(run):
    job = run(f"trap 'touch outer' EXIT\nwork() {{ {CLEAN_UP}; {BLOCK}; }}\nwork 2>&1 | sed s/^/job:/")
    stop(job)
    assert (job.has("outer"), job.has("released")) == (True, True)


@pytest.mark.parametrize(
    "script",
    [
        f"dump > >({COMMIT})",
        f"(dump) > >({COMMIT})",
        # When a function returns, bash closes the descriptor by which a `>(...)` is easily told from a log.
        f"{{ begin; dump; }} > >({COMMIT})",
        f"{{ begin; dump; }} > >({COMMIT}) 2> /dev/null",
        f"(begin; dump) > >({COMMIT})",
        f"({{ begin; dump; }} > >({COMMIT}))",
        f"for step in begin dump; do $step; done > >({COMMIT})",
        f"exec > >(cat) 2>&1; if begin; then dump; fi > >({COMMIT})",
        f"exec 3> >({COMMIT}); dump >&3",
        f"mkfifo pipe; ({COMMIT}) < pipe & dump > pipe",
        f"dump | tee >({COMMIT}) > /dev/null",
        f"dump | tee copy | ({COMMIT})",
        f"dump 2> >(sed s/^/error:/) | ({COMMIT})",
        f"exec > >(cat) 2>&1; dump > >({COMMIT})",
    ],
)
def test_half_the_data_is_neither_committed_nor_logged(run, script):
    stop(job := run(f"trap 'echo secret-tail; touch released' EXIT\n{DUMP}\n{script}"), "part")
    assert (job.has("final"), job.has("released")) == (False, True)
    assert "secret-row" not in job.log


@pytest.mark.parametrize("first", [f"#!{sys.executable}\n", f"exec {sys.executable} - <<'END'\n"])
def test_only_a_shells_descriptors_make_a_pipe_a_log(run, first):
    program = f"""import os, subprocess, time
others = [open(os.devnull) for _ in range(8)]
store = subprocess.Popen("touch ready; {COMMIT}", shell=True, stdin=subprocess.PIPE)
time.sleep(999)"""
    stop(job := run(first + program), "part")
    assert not job.has("final")


@pytest.mark.parametrize("call", ["dump", "{ rows; dump; }"])
def test_half_an_archive_is_not_sealed(run, call):
    job = run(f"rows() {{ head -c 1000000 /dev/urandom; }}; dump() {{ rows; {BLOCK}; }}\n{call} > >(gzip > part.gz)")
    stop(job)
    with pytest.raises(EOFError):
        gzip.decompress((job.folder / "part.gz").read_bytes())


def test_under_target_shell_the_shells_death_is_no_end_of_input(run):
    dump = "dump() { echo row; touch ready; read -r <> idle; }"
    stop(job := run(f"mkfifo idle\n{dump}\ndump > >({COMMIT})", interrupt={"target": "Shell"}), "part")
    assert not job.has("final")


def test_a_consumer_that_is_slow_to_act_on_the_signal_sees_no_end_of_input_first(run, tmp_path):
    (tmp_path / "consumer.py").write_text("""
import os, signal, sys, threading
signal.signal(signal.SIGTERM, lambda *_: threading.Timer(0.2, os._exit, [1]).start())
open("part", "w").close()
sys.stdin.read()
os.rename("part", "final")
""")
    stop(job := run(f"{DUMP}\ndump | {sys.executable} consumer.py"), "part")
    assert not job.has("final")


def test_a_consumer_that_handles_the_signal_and_waits_for_the_end_gets_it(run):
    consumer = "trap : TERM; touch reading; until cat > /dev/null; do :; done; touch released"
    stop(job := run(f'{BLOCK} | sh -c "{consumer}"'), "reading")
    assert job.has("released")


@pytest.mark.parametrize("between", ["", "tee copy |"])
def test_a_consumer_that_ignores_the_signal_never_sees_an_end_of_input(run, between):
    job = run(f"{DUMP}\ndump | {between} (trap '' TERM; {COMMIT})", graceTimeout=1)
    job.await_file("ready", "part").cancel().finish()
    assert not job.has("final")


def test_a_pipeline_that_ignores_the_signal_as_a_whole_may_finish(run):
    dump = 'dump() { touch ready; until [ -e "$SHELLJOB_INTERRUPT_FILE" ]; do sleep 0.05; done; sleep 0.5; echo row; }'
    stop(job := run(f"trap '' TERM\n{dump}\ndump | tee copy | ({COMMIT})"))
    assert job.lines("final") == ["row"]


@pytest.mark.parametrize(
    "script",
    [
        f"{CLEAN_UP}; touch ready; tee >(sha256sum) < /dev/urandom > /dev/null",
        f"coproc cat; trap 'wait; touch released' EXIT; {BLOCK}",
        f"exec > >(tee log); trap 'wait $! || true; touch released' EXIT; {BLOCK}",
        f"{CLEAN_UP}; {BLOCK} | tee log; echo next",
        f"work() {{ {BLOCK}; }}; {CLEAN_UP}; work 2>&1 | (cat; sleep 999)",
        f"work() {{ {BLOCK}; }}; {CLEAN_UP}; text=$(work 2>&1)",
    ],
)
def test_a_reader_does_not_hold_up_a_stop(run, script):
    stop(job := run(script))
    assert job.has("released")


@pytest.mark.parametrize("work", [BLOCK, f"work() {{ {BLOCK}; }}; work < /dev/null 3> other"])
@pytest.mark.parametrize("errors", ["2>&1", ""])
def test_a_compressed_log_is_whole(run, errors, work):
    stop(job := run(f"exec > >(gzip > log.gz) {errors}\n{CLEAN_UP}\necho begun\n{work}"))
    assert {b"begun", b"releasing"} <= set(gzip.decompress((job.folder / "log.gz").read_bytes()).split())


def test_a_log_stays_one_after_exec(run):
    stop(job := run(f"exec > >(gzip > log.gz)\necho begun\nexec {BLOCK}"))
    assert gzip.decompress((job.folder / "log.gz").read_bytes()) == b"begun\n"


@pytest.mark.parametrize(
    "script",
    ["exec > >(sed s/$WORD/***/) 2>&1; work", "work | sed s/$WORD/***/", "work > >(sed s/$WORD/***/)"],
)
def test_what_a_filter_masks_never_shows(run, script):
    work = f"work() {{ trap 'sleep 0.2; seq -f \"$WORD %g\" 50000; touch released' EXIT; {BLOCK}; }}"
    stop(job := run(f"{work}\n{script}", environment={"WORD": "hunter2"}))
    assert job.has("released")
    assert "hunter2" not in job.log


def test_a_program_can_print_errors_though_its_filter_has_gone(run, tmp_path):
    (tmp_path / "program.py").write_text("""
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
try:
    open("ready", "w").close()
    time.sleep(999)
finally:
    time.sleep(0.3)
    print("x" * 200000, file=sys.stderr)
    open("released", "w").close()
""")
    stop(job := run(f"{sys.executable} program.py 2>&1 | sed s/^/job:/"))
    assert job.has("released")


def test_any_other_writer_learns_that_its_pipe_broke(run, tmp_path):
    (tmp_path / "consumer.py").write_text("""
import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: None)
open("ready", "w").close()
try:
    while os.write(1, b"message"):
        time.sleep(0.01)
except BrokenPipeError:
    open("broke", "w").close()
""")
    stop(job := run(f"{sys.executable} consumer.py | cat > file"))
    assert job.has("broke")


@pytest.mark.parametrize(
    "script",
    [
        "echo one-host | while read -r host; do sleep 1000 & done",
        "serve() { while :; do sleep 1000; done; }; echo one-host | while read -r host; do { serve; } & done",
        "echo unread | sleep 1000 &",
        "echo unread | setsid -f sleep 1000",
        f'{sys.executable} -c \'import subprocess as s; s.Popen(["sleep", "1000"], stdin=s.PIPE, stderr=s.PIPE)\'',
    ],
)
def test_a_leftover_whose_input_is_a_closed_pipe_is_an_ordinary_one(run, script):
    status = run(f"{script}\necho work-done", graceTimeout="1h").finish()
    assert summary(status) == ("Succeeded", "Completed", 0)
    assert "stopped what was left running: " in status["message"]


@pytest.mark.parametrize(
    "script",
    [
        "seq 5000 | tee >(cat > part; sleep 2.5; gzip < part > copy.gz) > /dev/null",
        "mkfifo pipe; (cat > part; sleep 2.5; gzip < part > copy.gz) < pipe & seq 5000 > pipe",
        "bash -c 'seq 5000 | tee >(sleep 0.5; gzip > copy.gz) > /dev/null' & wait $!",
        "bash -c 'exec > >(gzip > copy.gz); seq 5000; sleep 0.2; sleep 999 &' & wait $!",
    ],
)
def test_a_leftover_that_works_on_the_output_may_finish(run, script):
    job = run(script)
    assert summary(job.finish()) == ("Succeeded", "Completed", 0)
    assert gzip.decompress((job.folder / "copy.gz").read_bytes()).split()[-1] == b"5000"


def test_a_background_pipeline_that_is_left_over_commits_nothing(run):
    job = run(f"{DUMP}\ndump > >({COMMIT}) &\nuntil [ -e ready -a -e part ]; do sleep 0.01; done")
    assert (job.finish()["phase"], job.has("final")) == ("Succeeded", False)
