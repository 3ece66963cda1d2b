import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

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
        ("a.yaml", "kind: List\nitems: 5", "items of a List"),
        ("a.yaml", f"{HEAD}spec: {{script: !!binary gA==}}", "line 4: not valid YAML: !!binary"),
        ("a.yaml", f"{HEAD}spec: {{script: !!bool maybe}}", "not valid YAML"),
        ("a.yaml", f"{HEAD}spec:\n  script:\xa0echo", "line 5: not valid YAML: a no-break space"),
        ("a.yaml", f"{HEAD}spec:\n  image: x\n  script:\xa0|\n    echo", "a no-break space"),
        ("a.json", json.dumps(manifest(script="\ud83d")), "invalid Unicode"),
        ("a.json", '{"kind": "a", "kind": "b"}', "kind is given twice"),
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


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("".join(f"\n  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]" for n in range(12)), "aliases stand for"),
        ("".join(f"\n  a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}" for n in range(12)), "aliases stand for"),
        ("\n  loop: &loop [*loop]", "aliases stand for"),
        ("\n  deep: " + "[" * 200 + "]" * 200, "nested too deeply"),
    ],
    ids=["aliases", "merges", "a loop", "depth"],
)
def test_yaml_that_multiplies_is_refused_under_the_same_cap(spec, said):
    text = f"{HEAD}spec:\n script: x\n resources:\n  a0: &a0 {{a: b}}{spec}"
    assert said in refusal("run", "-", "--dry-run", "-o", "json", stdin=text, preexec_fn=capped)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "endofrun.sh").open("w") as file:
        file.truncate(1_500_000_000)
    assert "the limit is" in refusal("run", "-", "--hooks", tmp_path, stdin="", preexec_fn=capped)
    assert "mount a volume" in refusal("run", "-", "--with", ".", stdin="", cwd=tmp_path, preexec_fn=capped)


@pytest.mark.parametrize("words", [["--help"], ["run", "/dev/null", "--dry-run", "-o", "yaml"]])
def test_output_to_a_full_disk(words):
    said = refusal("-c", '"$0" "$@" > /dev/full', SHELLJOB, *words, program="sh")
    assert "No space left on device" in said


def planned(*words, **options):
    return json.loads(shelljob("run", "--dry-run=client", "-o", "json", *words, **options).stdout)


def test_manifests_as_people_have_them():
    assert planned("-", stdin=json.dumps(manifest(script="echo \U0001f600")))["spec"]["script"] == "echo \U0001f600"
    text = f"{HEAD}spec:\n  runType: 0o17\n  args: [&a x, *a]\n  script: |\n    \xa0note:\xa0kept"
    assert planned("-", stdin=text)["spec"] == {"runType": 15, "args": ["x", "x"], "script": "\xa0note:\xa0kept"}


def test_the_output_of_kubectl_get_is_a_new_job():
    stored = json.loads((ROOT / "tests/unit/stored/v1/job-finished.json").read_text())
    stored["spec"]["cancel"] = True
    job = planned("-", stdin=json.dumps({"kind": "List", "items": [stored]}))
    assert job["metadata"].keys() == {"namespace", "generateName", "labels", "annotations"}
    assert ("status" in job, job["spec"]["cancel"], "shelljob.dev" in str(job["metadata"])) == (False, False, False)


def test_a_commands_arguments_stay_as_they_were_typed():
    job = planned("-", "$(HOME)", stdin=json.dumps(manifest(command=["echo", "$(HOME)"])))
    assert job["spec"] == {"command": ["echo", "$(HOME)"], "args": ["$$(HOME)"]}


def test_with_sends_files_and_folders_from_beside_the_script(tmp_path):
    (tmp_path / "app/sql/old").mkdir(parents=True)
    for path in ("run.sh", "lib.sh", "other.sh", "sql/1.sql", "sql/old/0.sql", "sql/.env"):
        (tmp_path / "app" / path).write_text(path)
    spec = planned("app/run.sh", "a", "--with", "app/lib.sh", "sql/", "--", "b", cwd=tmp_path)["spec"]
    assert spec["files"] == {path: path for path in ("lib.sh", "sql/1.sql", "sql/old/0.sql")}
    assert spec["args"] == ["a", "b"]
    (tmp_path / "app/data.gz").write_bytes(b"\x1f\x8b")
    for path, said in (("..", "outside the script's folder"), ("absent", "no such file"), ("data.gz", "not UTF-8")):
        assert said in refusal("run", tmp_path / "app/run.sh", "--with", path)


def test_locally_the_gate_is_ignored():
    gates = {"after": [{"jobName": "a"}], "locks": [{"name": "db"}]}
    done = shelljob("run", "--local", "-", "$(A)", stdin=json.dumps(manifest(script='echo "$1"', **gates)))
    assert (done.stdout, "ignored without a cluster: after, locks" in done.stderr) == ("$(A)\n", True)


def test_locally_too_a_second_kind_of_signal_does_not_kill(tmp_path):
    script = "trap 'echo trapped; until [ -e go ]; do sleep 0.05; done; echo whole' EXIT; echo ready; sleep 99"
    (tmp_path / "run.sh").write_text(script)
    with subprocess.Popen([SHELLJOB, "run", "--local", "run.sh"], cwd=tmp_path, stdout=subprocess.PIPE) as run:
        for line, number in ((b"ready\n", signal.SIGINT), (b"trapped\n", signal.SIGTERM)):
            assert run.stdout.readline() == line
            run.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            run.wait(1)  # time for a kill to show
        (tmp_path / "go").touch()
        assert run.stdout.read() == b"whole\n"


def batch(tmp_path, items, *words, **spec):
    (tmp_path / "items").write_bytes(items)
    job = json.dumps(manifest("export", **(spec or {"script": ""})))
    return ["run", "-", *words, "--each", tmp_path / "items", "--dry-run=client", "-o", "yaml"], {"stdin": job}


@pytest.mark.parametrize("items", [b"a\n\nb $c\n", b"\xef\xbb\xbfa\r\n \r\nb $c\r\n\r\n", b"a\t\r\r b $c"])
def test_an_items_file_as_people_save_it(tmp_path, items):
    words, options = batch(tmp_path, items, "first", "--parallel", "4", command=["export"], locks=[{"name": "db"}])
    (group,) = yaml.safe_load_all(shelljob(*words, **options).stdout)
    assert group["metadata"]["labels"] == {"shelljob.dev/batch": group["metadata"]["name"]}
    assert group["spec"] == {
        "command": ["export"],
        "args": ["first"],
        "locks": [{"name": "db"}],
        "forEach": {"items": ["a", "b $c"], "parallelism": 4},
    }


def test_each_and_parallel_override_a_manifests_for_each(tmp_path):
    for_each = {"count": 9, "parallelism": 3, "maxFailures": 2}
    words, options = batch(tmp_path, b"a", script="", forEach=for_each)
    group = yaml.safe_load(shelljob(*words, **options).stdout)
    assert group["spec"]["forEach"] == {"items": ["a"], "parallelism": 3, "maxFailures": 2}
    assert planned("-", "--parallel", "5", **options)["spec"]["forEach"] == for_each | {"parallelism": 5}
    assert "--parallel goes with" in shelljob("run", "-", "--parallel", "5", "--dry-run", stdin="true").stderr


@pytest.mark.parametrize(
    ("items", "said"),
    [
        (b"\r\n \n", "has no items"),
        ("a\nb".encode("utf-16"), "save the file as UTF-8"),
        (b"a\n" * 100_000, "more than 10000 items"),
        (b"a\n" + b"b" * 200_000, "line 2"),
        ((b"a" * 999 + b"\n") * 600, "the limit is 524288"),
    ],
    ids=["empty", "UTF-16", "many", "long", "large"],
)
def test_a_bad_items_file_is_refused(tmp_path, items, said):
    words, options = batch(tmp_path, items)
    assert said in refusal(*words, **options, preexec_fn=capped)


def test_each_runs_locally_and_lists_the_failed_items(tmp_path):
    (tmp_path / "items").write_text("a\n-b $(id)\nc\n")
    done = shelljob("run", "--local", "-", "--each", tmp_path / "items", stdin='echo "<$1>"; [ "$1" != c ] || exit 3')
    *log, header, row = done.stdout.splitlines()
    assert (done.returncode, log, header.split()[0]) == (1, ["<a>", "<-b $(id)>", "<c>"], "ITEM")
    assert [row.split()[0], *row.split()[2:5]] == ["c", "Failed", "ScriptFailed", "3"]


def test_locally_a_required_input_comes_from_the_command_line():
    after = [{"cronJobName": "dump", "within": "12h"}]
    job = json.dumps(manifest(script="echo $SHELLJOB_INPUT_file", after=after, requiredInputs=["file"]))
    assert "InputMissing" in shelljob("run", "--local", "-", stdin=job).stderr
    assert shelljob("run", "--local", "-", "--input", "file=a.sql", stdin=job).stdout == "a.sql\n"


def test_options_reach_a_tasks_template_and_locally_it_runs_once():
    task = json.dumps(manifest(kind="ShellTask", jobTemplate={"spec": {"script": "echo $A"}}))
    assert planned("-", "--image", "app:2", stdin=task)["spec"]["jobTemplate"]["spec"]["image"] == "app:2"
    assert shelljob("run", "--local", "-", "-e", "A=a", stdin=task).stdout == "a\n"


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


def test_a_nearly_right_hook_file_gets_a_warning(tmp_path):
    (tmp_path / "startofrun.sh").write_text("true")
    (tmp_path / "end-of-run.sh").write_text("echo ran")
    done = shelljob("run", "--local", "-", "--hooks", tmp_path, stdin="true")
    assert (done.returncode, done.stdout, "end-of-run.sh" in done.stderr) == (0, "", True)


@pytest.mark.parametrize("option", [["--dry-run"], ["--local", "--dry-run", "server"]])
def test_a_bare_dry_run_takes_no_file_for_its_value(option):
    done = shelljob("run", "-o", "json", *option, "/dev/null", "--", "--dry-run", "x")
    assert json.loads(done.stdout)["spec"]["args"] == ["--dry-run", "x"]


@pytest.mark.parametrize("option", ["--local", "--dry-run=client"])
def test_a_batch_job_is_pointed_to_convert(option):
    assert "shelljob convert" in refusal("run", option, "-", stdin="apiVersion: batch/v1\nkind: CronJob")


def test_several_schedules_are_refused_before_any_is_announced():
    assert "exactly one" in refusal("run", "--local", ROOT / "examples/database-dump.yaml")


def test_an_argument_that_is_no_text_is_named():
    assert "argument 2" in refusal("run", "--local", "/dev/null", "a", os.fsdecode(b"caf\xe9"))
