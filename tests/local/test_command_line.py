import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bad_manifests import BAD_JOBS
from tests.support import ROOT, SHELLJOB, manifest

HEAD = "apiVersion: shelljob.dev/v1\nkind: ShellJob\nmetadata: {name: job}\n"


def shelljob(*words, program=SHELLJOB, stdin=None, **options):
    done = subprocess.run(
        [program, *map(str, words)], input=stdin, capture_output=True, text=True, timeout=60, **options
    )
    assert "Traceback" not in done.stderr
    return done


def refusal(*words, **options):
    done = shelljob(*words, **options)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (125, "", 1), done.stderr
    return done.stderr


def test_a_script_with_options_hooks_and_arguments(tmp_path):
    (tmp_path / "My Load.sh").write_text('echo "$A $B $1 $SHELLJOB_GRACE_SECONDS"; exit 4')
    (tmp_path / "my-load_endofrun.sh").write_text('echo "end $1 $2"')
    options = ["-e", "A=$(x) $$", "-e", "B", "--grace-timeout", "5", "--timeout", "1m", "--hooks", tmp_path]
    done = shelljob("run", "--local", tmp_path / "My Load.sh", *options, "--", "-x", env=os.environ | {"B": "b"})
    assert (done.returncode, done.stdout) == (4, "$(x) $$ b -x 5\nend my-load 4\n")


def test_standard_input_is_a_script_unless_it_starts_as_a_manifest():
    assert shelljob("run", "--local", "-", stdin="cat <<E\napiVersion: v1\nE\n").stdout == "apiVersion: v1\n"
    assert (
        shelljob(
            "run", "--local", "-", stdin=f"# note\n{HEAD}spec: {{script: echo $1 $2, args: [2027-01-01, 12:30]}}"
        ).stdout
        == "2027-01-01 12:30\n"
    )


def test_the_ignored_pod_fields_are_named():
    spec = {"script": "", "image": "x", "pod": {"spec": {"nodeName": "n"}}, "env": [{"name": "A", "valueFrom": {}}]}
    done = shelljob("run", "--local", "-", stdin=json.dumps(manifest(**spec)))
    assert (done.returncode, "image, env[A].valueFrom, pod.spec.nodeName" in done.stderr) == (0, True)


@pytest.mark.parametrize(("spec", "said"), BAD_JOBS, ids=range(len(BAD_JOBS)))
def test_a_bad_spec_is_refused_with_the_fields_name(spec, said):
    assert said in refusal("run", "--local", "-", stdin=json.dumps(manifest(**{"script": "true", **spec})))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.yaml", f"{HEAD}spec:\n\tscript: x", "line 5"),
        ("a.yaml", f"{HEAD}spec: {{script: a, script: b}}", "script is given twice"),
        ("a.yaml", f"{HEAD}spec: {{script: a, hooks: {{configMap: h}}}}", "ConfigMap h does not exist"),
        ("a.yaml", f"{HEAD}spec: {{script: a, suspend: true}}", "spec.suspend"),
        ("a.yaml", f"{HEAD}spec: [1]", "spec"),
        ("a.yaml", f"{HEAD}spec: {{script: a}}\n---\nkind: ConfigMap\nmetadata: {{name: h}}\ndata: {{a: 1}}", "data.a"),
        ("a.yaml", "", "0 objects of kind ShellJob"),
        ("a.yaml", "just words", "kind is missing"),
        ("a.sh", "echo caf\udce9", "line 1: not UTF-8"),
        ("a.sh", "e\0c\0h\0o\0", "NUL"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, content, said):
    (tmp_path / name).write_text(content, errors="surrogateescape")
    assert said in refusal("run", "--local", tmp_path / name)


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize("part", ["script", "handler", "killScript", "hook", "endless file"])
def test_ten_times_each_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path, part):
    size = 1310720 if part == "script" else 163840
    spec = {"script": "x" * size if part == "script" else ""}
    spec["interrupt"] = {part: "x" * size} if part in ("handler", "killScript") else {}
    (tmp_path / "endofrun.sh").write_text("x" * size if part == "hook" else "")
    file = "/dev/zero" if part == "endless file" else "-"
    said = refusal("run", "--local", file, "--hooks", tmp_path, stdin=json.dumps(manifest(**spec)), preexec_fn=capped)
    assert ("is larger than" if part == "endless file" else f"is {size} bytes; the limit is") in said


def test_no_ones_text_steers_the_terminal():
    done = shelljob("run", "--local", "-", stdin="#!/no\x1b[2Jshell\n")
    assert ("\x1b" in done.stderr, r"/no\x1b[2Jshell" in done.stderr) == (False, True)


def test_without_a_cluster_the_error_has_the_remedy(tmp_path):
    assert "--local" in refusal("cancel", "job", "--kubeconfig", tmp_path / "none")


@pytest.mark.parametrize("words", [["--help"], ["run", "--local", "-"]])
def test_the_local_path_imports_neither_kopf_nor_kubernetes(words):
    done = shelljob("-X", "importtime", SHELLJOB, *words, program=sys.executable, stdin="")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"click", "kopf", "kubernetes", "aiohttp"}) == (0, {"click"})


def test_completion():
    assert "_SHELLJOB_COMPLETE" in shelljob("completion", "bash").stdout
    asked = {"_SHELLJOB_COMPLETE": "bash_complete", "COMP_WORDS": "shelljob re", "COMP_CWORD": "1"}
    assert shelljob(env=os.environ | asked).stdout.split() == ["plain,rerun", "plain,resume"]


def test_a_schedules_job_runs_once_with_the_schedules_hooks():
    done = shelljob("run", "--local", ROOT / "examples/nightly-load.yaml")
    assert done.stdout.splitlines()[-1] == "nightly-load (run type 1) ended with exit code 0"


def test_the_readmes_example():
    done = shelljob("run", "--local", ROOT / "examples/hello.yaml")
    assert [line[:10] for line in done.stdout.splitlines()[::5]] == ["start hook", "end hook: "]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, source):
    uv, copy = Path(sys.executable).with_name("uv"), tmp_path / "source"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))

    def run(*words):
        subprocess.run(words, cwd=copy, check=True, capture_output=True)

    if source == "wheel":
        run(uv, "build", "--python", sys.executable, "--no-build-isolation")  # the wheel is made from the sdist
        package = next(copy.glob("dist/*.whl"))
    else:
        run("sh", "-c", "git init && git add . && git -c user.name=test -c user.email=test@localhost commit -m all")
        package = f"git+file://{copy}"
    run(uv, "venv", "--python", sys.executable, tmp_path / "venv")
    run(uv, "pip", "install", "--python", tmp_path / "venv", "-c", "requirements.txt", package)
    shutil.rmtree(copy)
    program = tmp_path / "venv/bin/kubectl-shelljob"
    assert shelljob("run", "--local", "-", program=program, stdin="shelljob done; exit 7", cwd=tmp_path).returncode == 7
