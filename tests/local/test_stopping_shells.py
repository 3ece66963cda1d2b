"""After a stop the script's own shell starts no command outside a trap, and its traps know that it was stopped."""

import shutil

import pytest

from tests.local.runs import BLOCK

BASH = ["", "#!/bin/bash\n"]
DUMP = f"{{ echo half; {BLOCK}; echo whole; }} > part"
PUBLISH = "finish() { status=$?; echo $status >> seen; if [ $status = 0 ]; then mv part final; fi; }\n"
# Takes its time to end after the signal, and then reports success.
GRACEFUL = """bash -c 'trap "sleep 0.3; echo child >> order; exit 0" TERM; sleep 999 & touch ready; wait'"""


def stop(job):
    status = job.await_file("ready").cancel().finish()
    assert not status["attempts"][-1]["interrupt"]["killed"]
    return status


@pytest.mark.parametrize("trap", ["trap : EXIT", "trap : TERM", "trap 'exit 1' TERM", "trap : EXIT TERM"])
@pytest.mark.parametrize("command", ['rm -r "data/$(oldest)"', 'cd "data/`oldest`" && rm -r ./*'])
def test_a_name_that_is_cut_short_names_nothing(run, shell, tmp_path, trap, command):
    (tmp_path / "data/keep").mkdir(parents=True)
    stop(job := run(f"#!{shell}\n{trap}\noldest() {{ {BLOCK}; echo old; }}\n{command}"))
    assert job.has("data/keep")


def test_the_mark_comes_after_all_that_was_printed(run, shell):
    value = f"trap 'sleep 0.2; printf late; exit' TERM; printf early-; {BLOCK}"
    stop(job := run(f'#!{shell}\ntrap : TERM\necho "$({value})" > seen'))
    assert job.lines("seen") == ["early-late<interrupted>"]


def test_a_value_that_the_stop_does_not_reach_is_whole(run):
    value = 'touch ready; until [ -e "$SHELLJOB_INTERRUPT_FILE" ]; do sleep 0.05; done; sleep 0.5; echo whole'
    stop(job := run(f"trap '' TERM\necho \"$({value})\" > seen"))
    assert job.lines("seen") == ["whole"]


def test_a_called_script_with_a_trap_gets_the_mark_too(run):
    called = f'#!/bin/sh\ntrap : TERM\necho "data/$({BLOCK})" > seen'
    stop(job := run('"$SHELLJOB_FILES/called"', files={"called": called}))
    assert job.lines("seen") == ["data/<interrupted>"]


@pytest.mark.parametrize("first", BASH)
@pytest.mark.parametrize(
    "before", ["", ". /dev/null", "unused() { trap : TERM; }", "trap : TERM; trap - TERM", "exec > >(cat) 2>&1"]
)
def test_bash_never_runs_the_command_whose_value_was_cut(run, first, before):
    stop(job := run(f'{first}{PUBLISH}trap finish EXIT\n{before}\necho "$({BLOCK})" > ran'))
    assert (job.has("ran"), job.lines("seen")) == (False, ["143"])


@pytest.mark.parametrize("round", range(3))  # the order of bash's signal handlers depends on when its child dies
@pytest.mark.parametrize(("name", "status"), [("INT", "130"), ("QUIT", "131"), ("HUP", "129"), ("USR1", "138")])
def test_nor_does_it_under_another_signal(run, name, status, round):
    stop(job := run(f'{PUBLISH}trap finish EXIT\necho "$({BLOCK})" > ran', interrupt={"signal": name}))
    assert (job.has("ran"), job.lines("seen")) == (False, [status])


def test_nor_does_a_script_that_runs_itself(run):
    again = '[ -n "${LOCKED-}" ] || LOCKED=1 exec flock lock "$0"'
    stop(job := run(f'{again}\n{PUBLISH}trap finish EXIT\necho "$({BLOCK})" > ran'))
    assert (job.has("ran"), job.lines("seen")) == (False, ["143"])


def test_nor_does_a_hook(run):
    stop(job := run("true", start=f'{PUBLISH}trap finish EXIT\necho "$({BLOCK})" > ran'))
    assert (job.has("ran"), job.lines("seen")) == (False, ["143"])


WORK = [DUMP, f"{DUMP} & wait", "touch ready part; while :; do :; done", "mkfifo idle; touch ready; read -r x <> idle"]


@pytest.mark.parametrize("work", WORK, ids=["command", "wait", "loop", "read"])
def test_the_exit_trap_finds_the_signal_in_its_status(run, shell, work):
    status = stop(job := run(f"#!{shell}\n{PUBLISH}trap finish EXIT\n{work}"))
    assert (job.lines("seen"), job.has("final"), status["scriptExitCode"]) == (["143"], False, 143)


@pytest.mark.parametrize("options", ["", "set -euxo pipefail", "set -o posix", "set -C; IFS=:"])
def test_it_does_so_under_target_shell_and_any_options(run, options):
    script = f"#!/bin/bash\n{options}\n{PUBLISH}trap finish EXIT\n{DUMP}"
    stop(job := run(script, interrupt={"target": "Shell"}))
    assert (job.lines("seen"), job.has("final")) == (["143"], False)


@pytest.mark.parametrize("first", BASH)
@pytest.mark.parametrize("call", ["(main)", "main 2>&1 | tee log", "main & wait"])
def test_it_does_so_in_a_subshell_of_bash(run, first, call):
    stop(job := run(f"{first}{PUBLISH}main() {{ trap finish EXIT; {DUMP}; }}\n{call}"))
    assert (job.lines("seen"), job.has("final")) == (["143"], False)


def test_the_exit_trap_keeps_its_arguments_and_its_lines(run):
    stop(job := run(f"#!/bin/bash\ntrap 'echo \"$1\" > seen\necho '\\''a  b'\\'' >> seen' EXIT\n{BLOCK}", args=["one"]))
    assert job.lines("seen") == ["one", "a  b"]


def test_with_a_first_line_bash_does_not_wait_for_a_command_that_goes_on(run):
    deaf = "sh -c 'trap \"\" TERM; touch ready; until [ -e seen ]; do sleep 0.05; done'"
    stop(job := run(f"#!/bin/bash\n{PUBLISH}trap finish EXIT\n{deaf}"))
    assert job.lines("seen") == ["143"]


@pytest.mark.parametrize("traps", ["trap finish EXIT INT TERM", "trap 'finish; exit 1' 0 2 15"])
@pytest.mark.parametrize("work", [DUMP, GRACEFUL, f"{DUMP} & wait"], ids=["dies", "exits 0", "wait"])
def test_one_action_for_exit_and_the_signal_runs_once_and_ends_the_script(run, shell, traps, work):
    stop(job := run(f"#!{shell}\n{PUBLISH}{traps}\n{work}\ntouch next"))
    assert (job.lines("seen"), job.has("next")) == (["143"], False)


@pytest.mark.parametrize("first", [*BASH, "#!/bin/sh\n"])
def test_it_does_so_under_int(run, first):
    script = f"{first}{PUBLISH}trap 'finish; exit 1' EXIT INT TERM\n{DUMP} || true\ntouch next"
    stop(job := run(script, interrupt={"signal": "INT"}))
    assert (job.lines("seen"), job.has("next")) == (["130"], False)


@pytest.mark.parametrize("first", [*BASH, "#!/bin/sh\n"])
@pytest.mark.parametrize(
    ("work", "status"), [(BLOCK, "143"), (GRACEFUL, "0"), (f"{GRACEFUL} & wait $!", "143")], ids=["dies", "0", "wait"]
)
def test_a_trap_on_the_signal_alone_means_what_it_does_in_the_plain_shell(run, first, work, status):
    traps = "trap 'echo exit >> seen' EXIT\ntrap 'echo \"trap $?\" >> seen' TERM"
    stop(job := run(f'{first}{traps}\n{work} && :\necho "next $?" >> seen'))
    assert job.lines("seen") == [f"trap {status}", f"next {status}", "exit"]


def test_a_trap_that_a_library_sets_is_run_once_in_wait(run, tmp_path):
    (tmp_path / "library").write_text("trap 'echo \"trap $?\" >> seen' TERM")
    stop(job := run(f"#!/bin/bash\n. ./library\n{GRACEFUL} & wait || :\necho next >> seen"))
    assert job.lines("seen") == ["trap 143", "next"]


def test_a_trap_can_return_from_the_function_that_it_interrupts(run):
    work = f"work() {{ trap 'return 7' TERM; {BLOCK}; touch next; }}"
    stop(job := run(f"{work}\nwork || echo $? > seen"))
    assert (job.lines("seen"), job.has("next")) == (["7"], False)


def test_a_script_that_ignores_the_signal_goes_on(run, shell):
    wait = 'touch ready; until [ -e "$SHELLJOB_INTERRUPT_FILE" ]; do sleep 0.05; done; sleep 0.5'
    stop(job := run(f"#!{shell}\ntrap '' EXIT TERM\n{wait}\ntouch next"))
    assert job.has("next")


def test_a_script_that_the_shell_becomes_gets_the_plain_signal(run):
    other = f"trap 'echo exit >> seen' EXIT; trap 'echo term >> seen' TERM; {BLOCK}"
    stop(job := run(f'trap : EXIT\nexec {shutil.which("bash")} "$SHELLJOB_FILES/b" "$0"', files={"b": other}))
    assert job.lines("seen") == ["term", "exit"]


@pytest.mark.parametrize("script", ["{}\nf", ". ./library\nf"])
def test_a_return_trap_runs_when_its_function_returns(run, tmp_path, script):
    function = "f() { trap 'echo returned >> seen; trap - RETURN' RETURN; echo working >> seen; }"
    (tmp_path / "library").write_text(function)
    job = run(f"trap : EXIT\n{script.format(function)}")
    job.finish()
    assert job.lines("seen") == ["working", "returned"]
