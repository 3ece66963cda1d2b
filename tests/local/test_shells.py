"""A shell runs the script as it would by hand, and stops when it is told to."""

import os
import shutil
import subprocess

import pytest

from shelljob_sidecar.launch import script_text
from tests.local.runs import BLOCK
from tests.support import SHELLJOB, summary

SHRUGS_OFF = "sh -c 'trap \"exit 1\" INT QUIT; touch ready; while :; do sleep 0.05; done'"


@pytest.fixture
def bash_as_sh(tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("bash"))
    return tmp_path / "sh"


@pytest.mark.parametrize("name", ["INT", "QUIT"])
def test_no_command_starts_after_the_signal(run, shell, name):
    job = run(f"#!{shell}\ntrap 'touch cleaned' EXIT\n{SHRUGS_OFF}\ntouch next", interrupt={"signal": name})
    assert job.await_file("ready").cancel().finish()["phase"] == "Cancelled"
    assert (job.has("cleaned"), job.has("next")) == (True, False)


def test_the_exit_trap_runs_on_a_stop(run, shell):
    job = run(f"#!{shell}\ntrap 'touch cleaned' EXIT\n{BLOCK}\ntouch next")
    job.await_file("ready").cancel().finish()
    assert (job.has("cleaned"), job.has("next")) == (True, False)


@pytest.mark.parametrize("first", ["", "#!/bin/sh\n"])
def test_without_a_trap_no_command_runs_on_half_its_words(run, first):
    job = run(f'{first}touch "next$({BLOCK})"')
    job.await_file("ready").cancel().finish()
    assert not job.has("next")


def test_the_exit_trap_of_a_sourced_file_runs_on_a_stop(run, shell):
    job = run(f'#!{shell}\n. "$SHELLJOB_FILES/lib"\n{BLOCK}', files={"lib": "trap 'touch cleaned' EXIT"})
    job.await_file("ready").cancel().finish()
    assert job.has("cleaned")


def test_a_function_in_a_pipeline_keeps_its_exit_trap(run):
    job = run(f"trap 'touch outer' EXIT; work() {{ trap 'touch inner' EXIT; {BLOCK}; }}; work 2>&1 | sed s/x/y/")
    job.await_file("ready").cancel().finish()
    assert (job.has("outer"), job.has("inner")) == (True, True)


def test_a_script_that_traps_the_signal_itself_goes_on(run, shell):
    job = run(f"#!{shell}\ntrap 'touch heard' TERM\n{BLOCK}\ntouch next")
    job.await_file("ready").cancel().finish()
    assert (job.has("heard"), job.has("next")) == (True, True)


def test_an_sh_that_is_bash_is_stopped_and_not_sourced(run, bash_as_sh):
    script = f"#!{bash_as_sh}\n(return 0 2>/dev/null) || shopt -o posix > seen\n{SHRUGS_OFF}\ntouch next"
    job = run(script, interrupt={"signal": "INT"})
    job.await_file("ready").cancel().finish()
    assert (job.lines("seen")[0].split(), job.has("next")) == (["posix", "on"], False)


@pytest.mark.parametrize("first", ["", "#!/bin/bash\n"])
def test_a_main_guard_runs_main(run, first):
    guards = ["[[ $_ != $0 ]]", "(return 0 2>/dev/null)", '[[ ${BASH_SOURCE[0]} != "$0" ]]']
    job = run(first + "\n".join(f"{guard} || echo main >> seen" for guard in guards))
    job.finish()
    assert job.lines("seen") == ["main"] * 3


def test_a_script_that_runs_itself_stays_strict(run):
    job = run(
        '[ -n "${LOCKED-}" ] || LOCKED=1 exec flock lock "$0" "$@"\n'
        'words=("$@"); echo "${words[1]} $LINENO" > seen\nfalse | cat\ntouch next',
        args=["a", "b c"],
    )
    assert summary(job.finish()) == ("Failed", "ScriptFailed", 1)
    assert (job.lines("seen"), job.has("next")) == (["b c 2"], False)


@pytest.mark.parametrize(
    ("line", "does"),
    [
        ('exec flock -n /tmp/x "$0"', True),
        ('[ "$FLOCKER" != "$0" ] && exec env FLOCKER="$0" flock -en "$0" "$0" "$@" || :', True),
        ('sudo "${BASH_SOURCE[0]}" "$@"', True),
        ("  $0 step", True),
        ('ls | xargs -P4 -n1 "$0"', True),
        ('cd "$(dirname "$0")"', False),
        ('exec python "$(dirname "$0")/main.py"', False),
        ('exec 9< "$0"', False),
        ("awk '{ print $0 }'", False),
        ('echo "usage: $0 NAME"', False),
    ],
)
def test_which_scripts_run_themselves(line, does):
    assert script_text.runs_itself(line.encode()) == does


@pytest.mark.parametrize("blank", ["\n", "  \n\t\n", "\r\n"])
def test_blank_lines_before_a_shebang_are_dropped(run, blank):
    job = run(f"{blank}#!/usr/bin/env python3\nopen('seen', 'w').close()")
    assert (job.finish()["phase"], job.has("seen")) == ("Succeeded", True)


@pytest.mark.parametrize(
    "body",
    [
        "trap 'echo caught' ERR\nf() { false; true; }\nf; (false); echo $(false)",
        ". ./handlers\nf() { false; true; }\nf; false",
        "trap -p; echo $-; false; echo $? ${PIPESTATUS[0]}",
        "false a b; echo $_; false | true; echo ${PIPESTATUS[@]}; env | grep -c BASH_ENV",
        "f() { :; }; (sleep 0.1) & sleep 0.05; ps -o comm= --ppid $!; wait",
        "set -eux\nf() { false; }\nf",
    ],
    ids=["own trap", "sourced trap", "looks", "variables", "subshell", "xtrace"],
)
def test_bash_behaves_as_if_nothing_had_been_added(tmp_path, body):
    (tmp_path / "handlers").write_text("trap 'echo caught' ERR")
    (tmp_path / "x.sh").write_text(f"#!/bin/bash\nexec 2>&1\n{body}")
    plain, ours = (
        subprocess.run([*words, "x.sh"], cwd=tmp_path, capture_output=True, text=True)
        for words in (["bash"], [SHELLJOB, "run", "--local"])
    )
    assert (ours.stdout, ours.returncode) == (plain.stdout, plain.returncode)


def test_the_users_bash_env_is_read_by_the_script_and_its_children(run, tmp_path):
    (tmp_path / "rc").write_text("echo read >> seen")
    job = run("bash -c 'echo \"$BASH_ENV\"; trap -p TERM' >> seen", env=[{"name": "BASH_ENV", "value": "$PWD/rc"}])
    job.finish()
    assert job.lines("seen") == ["read", "read", "$PWD/rc"]


@pytest.mark.parametrize("line", ["#!/bin/bash -l", "#!/bin/sh -l", "#!/no/such/env -S bash --login"])
def test_a_login_shell_keeps_the_in_pod_command(run, tmp_path, line):
    (tmp_path / ".profile").write_text("PATH=/usr/bin:/bin")
    status = run(f"{line}\nshelljob output rows 1", environment={"HOME": str(tmp_path)}).finish()
    assert status["outputs"] == {"rows": "1"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_script_file_runs_here_as_under_bash(tmp_path, line_end):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/sibling").write_text("sibling\n")
    script = 'echo "${LC_CTYPE-unset}"\ncat "$1" "$(dirname "$0")/sibling"\n'
    (tmp_path / "tools/x.sh").write_text(script, newline=line_end)
    done = subprocess.run(
        ["bash", "-c", f"{SHELLJOB} run --local tools/x.sh <(echo data)"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["unset", "data", "sibling"], done.stderr
    assert sorted(os.listdir(tmp_path / "tools")) == ["sibling", "x.sh"]


@pytest.mark.parametrize("line", ['echo "no jobs left"', 'trap : EXIT; echo "ERR: no"', "echo $$-a"])
def test_a_harmless_word_does_not_cost_the_failing_line(run, line):
    assert "line 3: false" in run(f"{line}\nwork() {{\n  false\n}}\nwork").finish()["message"]


@pytest.mark.parametrize("test", ["~ /a/", "!~ /a/", '== "a"', '!= "a"'])
def test_awks_line_is_not_the_script_itself(test):
    assert not script_text.runs_itself(f"awk '\n  $0 {test} {{ print }}'".encode())


@pytest.mark.parametrize("option", ["-p", "--posix"])
def test_a_bash_that_reads_no_prelude_is_given_none(run, option):
    assert run(f'#!/bin/bash {option}\n[ -z "$BASH_ENV" ]').finish()["phase"] == "Succeeded"
