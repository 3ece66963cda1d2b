"""What `shelljob convert` makes of a Job or a CronJob. The cluster's tests run both and compare."""

import json
import subprocess

import pytest
import yaml

from shelljob_operator.cli.convert.conversion import Choices
from shelljob_operator.cli.convert.yaml_writer import as_yaml
from shelljob_operator.cli.output.terminal import CommandError
from tests.originals import as_stream, converted, cron_job, job, notes_on
from tests.support import SHELLJOB

HOOK = {"annotations": {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": "-5"}}
IMPORTS = {"envFrom": [{"secretRef": {"name": "db"}}]}
DISRUPTION = {"onPodConditions": [{"type": "DisruptionTarget"}]}
DOUBLING = {"factor": 2, "maxDelay": "10m"}


def spec_of(original, **choices):
    return converted(original, **choices)[0]["spec"]


def codes(action, operator, *values, **more):
    return {"action": action, "onExitCodes": {"operator": operator, "values": list(values), **more}}


def policy(*rules):
    return {"podFailurePolicy": {"rules": list(rules)}}


def convert(*words, stdin=b""):
    done = subprocess.run([SHELLJOB, "convert", *words], input=stdin, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


PROBE = 'echo "$# $*"; echo /et*; false | true; echo "pipe $?"; echo "unset ${1}${9}"; false; echo on; exit 3'


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", PROBE],
        ["/bin/sh", "-ec", PROBE],
        ["/bin/sh", "-cx", "a=1; echo $a"],
        ["bash", "-c", PROBE, "zero", "a b", "-c"],
        ["bash", "-eo", "pipefail", "-c", PROBE],
        ["bash", "-c", "-o", "pipefail", "-f", "--", PROBE],
        ["bash", "-e", "+e", "-c", PROBE],
        ["dash", "-uc", PROBE, "zero", "one"],
        ["/usr/bin/env", "bash", "-c", PROBE],
        ["bash", "-lc", "shopt login_shell"],
        ["/bin/bash", "--login", "-ec", "shopt login_shell"],
        ["sh", "-c", "#!/bin/bash -e\nfalse; echo ${BASH_VERSION:-no bash}"],
        ["sh", "-c", "echo a\\"],
        ["sh", "-c", ""],
    ],
)
def test_a_script_does_what_the_shell_did_with_its_text(words, tmp_path):
    def outcome(*words):
        done = subprocess.run(words, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin", "HOME": tmp_path})
        return done.returncode, done.stdout, [line for line in done.stderr.splitlines() if line.startswith("+")]

    for split in (1, len(words)):
        spec = spec_of(job(container={"command": words[:split], "args": words[split:]}))
        (script := tmp_path / "script").write_text(spec["script"])
        script.chmod(0o755)
        assert outcome(script, *spec.get("args", [])) == outcome(*words)


@pytest.mark.parametrize(
    ("text", "container", "script"),
    [
        ("echo $$HOME $$$$ $$$", {}, "echo $HOME $$ $$"),
        ("echo $(date) $$(A) $(echo $$) $( $$", {"env": [{"name": "A"}]}, "echo $(date) $(A) $(echo $$) $( $"),
        ("echo $(date +%F)", IMPORTS, "echo $(date +%F)"),
        ("echo $(date)", {"envFrom": [{"prefix": "DB_", "secretRef": {"name": "db"}}]}, "echo $(date)"),
    ],
)
def test_a_script_is_the_text_as_the_kubelet_passed_it_on(text, container, script):
    spec = spec_of(job(container={"command": ["/bin/sh", "-c", text], **container}))
    assert spec["script"] == f"#!/bin/sh\n{script}\n"


@pytest.mark.parametrize(
    ("command", "container", "pod"),
    [
        (["sh", "-c", "echo '$(A)'"], {"env": [{"name": "A", "value": "1"}]}, {}),
        (["sh", "-c", "echo $1", "sh", "$(A)"], {"env": [{"name": "A", "value": "1"}]}, {}),
        (["sh", "-c", "echo $(hostname)"], IMPORTS, {}),
        (["sh", "-c", "echo $(DB_SERVICE_HOST)"], {}, {}),
        (["sh", "-c", 'exec "$0" "$@"', "work", "now"], {}, {}),
        (["bash", "-c", "echo $LINENO"], {}, {}),
        (["sh", "-c", "echo $${A}"], {}, {}),
        (["sh", "-c", "printf 'a\r\n'"], {}, {}),
        (["sh", "-c", "work"], {}, {"shareProcessNamespace": True}),
        (["bash", "--norc", "-ic", "work"], {}, {}),
        (["bash", "-e", "/scripts/run.sh", "-c", "x"], {}, {}),
        (["sh", "-c"], {}, {}),
        (["zsh", "-c", "work"], {}, {}),
        (["env", "A=1", "sh", "-c", "work"], {}, {}),
        (["python", "-c", "print('$$')"], {}, {}),
    ],
)
def test_what_a_script_would_change_stays_a_command(command, container, pod):
    spec = spec_of(job(container={"command": command[:1], "args": command[1:], **container}, pod=pod))
    assert ("script" not in spec, spec["command"] + spec["args"]) == (True, command)


@pytest.mark.parametrize(
    ("options", "args", "program"),
    [
        (["/entry 'a b' $(A)"], ["$(A)"], {"command": ["/entry", "a b", "$$(A)"], "args": ["$(A)"]}),
        (['["/entry", "run"]'], [], {"command": ["/entry", "run"]}),
        (["/other", "work=/entry --a=b"], [], {"command": ["/entry", "--a=b"]}),
        ([""], ["/bin/sh", "-c", "date"], {"script": "#!/bin/sh\ndate\n"}),
        (["null"], ["date"], {"command": ["date"]}),
    ],
)
def test_an_entrypoint_goes_before_the_args(options, args, program):
    choices = Choices.from_options(task=False, entrypoints=options, containers=(), operator_image=None)
    spec = spec_of(job(container={"command": None, "args": args}), entrypoints=choices.entrypoints)
    assert {key: spec[key] for key in ("script", "command", "args") if key in spec} == program


def test_one_entrypoint_is_not_taken_for_two_images():
    jobs = [job(name, container={"command": None, "image": name}) for name in "ab"]
    with pytest.raises(CommandError, match="JOB=COMMAND"):
        converted(*jobs, entrypoints={None: ["run"]})
    assert len(converted(*jobs, entrypoints={None: ["run"], "b": ["other"]})) == 2


@pytest.mark.parametrize(
    ("spec", "retry"),
    [
        ({}, {"limit": 6, **DOUBLING}),
        ({"backoffLimit": 0}, None),
        ({"backoffLimit": 2**31 - 1}, {"limit": 1_000_000, **DOUBLING}),
        ({"backoffLimit": 2, "pod": {"restartPolicy": "OnFailure"}}, {"limit": 2, "factor": 2}),
        (
            policy(
                codes("Count", "In", 1),
                codes("FailJob", "In", 1, 42, containerName="main"),
                codes("Ignore", "In", 42, 75),
            ),
            {"limit": 6, **DOUBLING, "fatalExitCodes": [42], "transientExitCodes": [75]},
        ),
        (
            {"backoffLimit": 0, **policy({"action": "Ignore", **DISRUPTION})},
            {**DOUBLING, "reclaims": 1_000_000},
        ),
        (
            policy(codes("Ignore", "In", 75), codes("FailJob", "NotIn", 75), {"action": "Ignore", **DISRUPTION}),
            {**DOUBLING, "transientExitCodes": [75]},
        ),
    ],
)
def test_retries(spec, retry):
    assert spec_of(job(**spec)).get("retry") == retry


def test_times_and_the_rest_of_the_pod_are_kept():
    mounts = [{"name": "scripts", "mountPath": "/scripts"}]
    rest = {"volumes": [{"name": "scripts", "configMap": {"name": "s", "defaultMode": 0o755}}], "hostNetwork": False}
    original = job(
        container={"volumeMounts": mounts, "workingDir": "/app", "lifecycle": {"stopSignal": "SIGINT"}},
        pod={"activeDeadlineSeconds": 90, "terminationGracePeriodSeconds": 0, "serviceAccount": "old", **rest},
        pod_metadata={"labels": {"app": "db"}},
        activeDeadlineSeconds=2**31 - 1,
        ttlSecondsAfterFinished=0,
        backoffLimit=0,
        parallelism=4,
        completions=1,
    )
    assert spec_of(original) == {
        "image": "app:1",
        "command": ["work"],
        "timeout": "1m30s",
        "totalTimeout": "24855d3h14m7s",
        "graceTimeout": "0s",
        "ttlAfterFinished": "0s",
        "volumeMounts": mounts,
        "workingDir": "/app",
        "interrupt": {"signal": "SIGINT"},
        "pod": {"metadata": {"labels": {"app": "db"}}, "spec": {"serviceAccountName": "old", **rest}},
    }


@pytest.mark.parametrize(
    ("pod", "kept"),
    [
        ({}, {"serviceAccountName": "default"}),
        ({"serviceAccountName": ""}, {"serviceAccountName": "default"}),
        ({"automountServiceAccountToken": False}, {"automountServiceAccountToken": False}),
    ],
)
def test_the_api_token_is_kept(pod, kept):
    assert spec_of(job(pod=pod))["pod"]["spec"] == kept


def test_references_follow_the_containers_new_name():
    def limit_of(name):
        return [{"name": "L", "valueFrom": {"resourceFieldRef": {"containerName": name, "resource": "limits.cpu"}}}]

    def annotations(name):
        return {
            f"container.apparmor.security.beta.kubernetes.io/{name}": "runtime/default",
            f"ad.datadoghq.com/{name}.logs": "[]",
            "vault.hashicorp.com/agent-inject-containers": f"{name},proxy",
            "vault.hashicorp.com/agent-copy-volume-mounts": name,
            "operator.1password.io/inject": f"proxy,{name}",
            f"fluentbit.io/parser-{name}": "json",
            f"fluentbit.io/exclude_stderr-{name}": "true",
            "fluentbit.io/parser-proxy": "main",
            "git/branch": "main",
        }

    def proxy(name):
        return {"name": "proxy", "image": "proxy", "env": limit_of(name) + limit_of("proxy")}

    original = job(container={"env": limit_of("main")}, pod_metadata={"annotations": annotations("main")})
    original["spec"]["template"]["spec"]["containers"].insert(0, proxy("main"))
    spec = spec_of(original, containers=("main",))
    assert (spec["env"], spec["pod"]["spec"]["containers"]) == (limit_of("job"), [proxy("job")])
    assert spec["pod"]["metadata"]["annotations"] == annotations("job")


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("trap 'kill $child' INT TERM; work & wait", "Shell"),
        ("trap stop SIGTERM", "Shell"),
        ("trap 'echo TERM' EXIT", None),
    ],
)
def test_a_script_that_handles_the_stop_itself_is_left_to(text, target):
    assert spec_of(job(container={"command": ["sh", "-c", text]})).get("interrupt", {}).get("target") == target


def test_kueue_admits_the_pod_in_place_of_the_job():
    label = {"kueue.x-k8s.io/queue-name": "batch"}
    spec = spec_of(job(metadata={"labels": label}, suspend=True))
    assert (spec["pod"]["metadata"]["labels"], "suspend" in spec) == (label, False)


@pytest.mark.parametrize(
    ("given", "made"),
    [
        ({}, {"concurrencyPolicy": "Allow"}),
        ({"failedJobsHistoryLimit": 1}, {"failedJobsHistoryLimit": 1}),
        ({"concurrencyPolicy": "Forbid", "suspend": True}, {"concurrencyPolicy": "Queue", "suspend": True}),
        ({"startingDeadlineSeconds": 60}, {"startingDeadline": "1m"}),
        ({"successfulJobsHistoryLimit": 0}, {"successfulJobsHistoryLimit": 0}),
        ({"schedule": "CRON_TZ=Asia/Tokyo 0 2 * * *"}, {"schedule": "0 2 * * *", "timeZone": "Asia/Tokyo"}),
        ({"schedule": "*/90 3-20/48 1,15, * *"}, {"schedule": "0 3 1,15 * *"}),
        ({"schedule": "@every 90m"}, {"schedule": "@every 90m"}),
    ],
)
def test_schedules(given, made):
    assert made.items() <= spec_of(cron_job(**given) | {"apiVersion": "batch/v1beta1"}).items()


def test_a_task_has_a_fixed_name_and_no_annotation_in_its_revision():
    metadata = {"name": None, "generateName": "work-", "labels": {"a": "b"}, "annotations": {"built": "today"}}
    (task,) = converted(job(metadata=metadata, suspend=True), task=True)
    assert (task["kind"], task["metadata"]["name"], task["spec"]["suspend"]) == ("ShellTask", "work", True)
    assert task["spec"]["jobTemplate"] == {"metadata": {"labels": {"a": "b"}}, "spec": spec_of(job())}


@pytest.mark.parametrize(("task", "kind"), [(False, "ShellJob"), (True, "ShellTask")])
def test_a_helm_hook_stays_a_job_and_is_not_wrapped_twice(task, kind):
    made = converted(job(metadata=HOOK), task=task, operator_image="operator:1")
    *earlier, hook = made
    assert (hook["kind"], hook["metadata"]["annotations"]) == ("Job", HOOK["annotations"])
    assert {one["metadata"]["annotations"]["helm.sh/hook-weight"] for one in earlier} == {"-6"}
    inner = yaml.safe_load(earlier[0]["data"]["job.yaml"])
    assert (inner["kind"], "annotations" in inner["metadata"]) == (kind, False)
    assert converted(*made) == made


def test_a_hooks_rights_come_first_under_argo_cd_too():
    argo = {"argocd.argoproj.io/hook": "Sync", "argocd.argoproj.io/sync-wave": "-9"}
    first = converted(job(metadata={"annotations": HOOK["annotations"] | argo}), operator_image="operator:1")[0]
    assert (argo | {"argocd.argoproj.io/sync-wave": "-10"}).items() <= first["metadata"]["annotations"].items()


@pytest.mark.parametrize(
    ("original", "remedy"),
    [
        (job(container={"command": None}), "--entrypoint"),
        (job(pod={"containers": [{"name": "a"}, {"name": "b"}]}), "--container"),
        (job(parallelism=0), "suspend"),
        (job(metadata=HOOK), "--operator-image"),
        (cron_job(job(metadata=HOOK)), "Remove the annotation"),
        (job(suspend=True, activeDeadlineSeconds=60), "Remove activeDeadlineSeconds"),
        (job(managedBy="example.com/other"), "Keep it"),
        (job(**policy({"action": "FailJob", **DISRUPTION})), "Remove the rule"),
        (job(**policy(codes("FailJob", "In", 1, containerName="init"))), "Remove the rule"),
        (job(container={"lifecycle": {"postStart": {"exec": {"command": ["x"]}}}}), "start of the command"),
        (job(container={"lifecycle": {"preStop": {"httpGet": {"port": 80}}}}), "`exec`"),
        (job(container={"ports": [{"containerPort": 1, "hostPort": 1}]}), "hostNetwork"),
        (job(container={"volumeDevices": [{"name": "disk"}]}), "file system"),
        (job(container={"volumeMounts": [{"name": "v", "mountPath": "/shelljob/x"}]}), "elsewhere"),
        (job(pod={"initContainers": [{"name": "job"}]}), "Rename"),
        (job(pod={"nodeSelector": {"kubernetes.io/os": "windows"}}), "only on Linux"),
        (job(container={"image": "{{ .Values.image }}"}), "helm template"),
        (job(container={"comand": ["x"]}), "container main: comand: unknown field"),
        (job(container={"args": [5]}), r"args\[0\]"),
        (job(pod={"restartPolicy": "Always"}), "restartPolicy"),
        (job(container={"command": ["sh", "-c", "x" * 200_000]}), "the limit is 131072"),
        (cron_job(backoffLimit=1), "spec.backoffLimit: unknown field"),
        (cron_job(timeZone="Europe/Berln"), "Europe/Berln"),
        (job() | {"kind": "cronJob"}, "kind must be"),
        (job() | {"spec": "none"}, "must be a mapping"),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused(original, remedy):
    with pytest.raises(CommandError, match=f"Job work: .*{remedy}"):
        converted(original)


@pytest.mark.parametrize(
    ("original", "said"),
    [
        (job(container={"livenessProbe": {"exec": {"command": ["x"]}}}), "probe is dropped"),
        (job(container={"ports": [{"containerPort": 80}]}), "ports are dropped"),
        (job(container={"tty": True}), "tty are dropped"),
        (job(container={"lifecycle": {"preStop": {"exec": {"command": ["x"]}}}}), "interrupt.handler"),
        (job(pod={"restartPolicy": "OnFailure", "volumes": [{"name": "v", "emptyDir": {}}]}), "emptyDir"),
        (job(pod={"restartPolicy": "OnFailure", "initContainers": [{"name": "i"}]}), "run again"),
        (job(container={"command": ["sh", "-c", "dump\nupload"]}), "set -e"),
        (job() | {"status": {"startTime": "2026-01-01T00:00:00Z"}}, "runs it again"),
    ],
)
def test_what_is_only_close_is_noted(original, said):
    assert said in notes_on(job(), original)
    assert said not in notes_on(job())


def test_past_runs_of_a_cron_job_are_not_made_to_run_again():
    run = job("work-1", metadata={"ownerReferences": [{"kind": "CronJob", "name": "work"}]})
    assert [one["kind"] for one in converted(run, cron_job())] == ["ShellCronJob"]


def test_the_command_takes_files_as_people_save_them_and_passes_other_documents_through():
    other = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "other"}}
    documents = [other, cron_job(job(container={"command": ["sh", "-c", "echo é\necho b\n"]}))]
    clean = "".join(f"---\n{as_yaml([one])}" for one in documents)
    code, out, err = convert("-", stdin=clean.encode())
    assert (code, list(yaml.safe_load_all(out))) == (0, [other, *converted(documents[1])])
    assert "CronJob work: it has no timeZone" in err
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": documents})
    assert convert("-", stdin=listed.encode())[:2] == (0, out.removeprefix("---\n"))
    assert convert("-", stdin=clean.encode("utf-16"))[:2] == (0, out)
    assert convert("-", stdin=clean.replace("\n", "\r\n").encode("utf-8-sig"))[:2] == (0, out.replace("\n", "\r\n"))


def test_the_command_prints_every_refusal_and_no_manifest():
    code, out, err = convert("-", stdin=as_stream(job(), job("a", parallelism=2), job("b", completions=0)).encode())
    assert (code, out, "Job a: " in err, "Job b: " in err) == (125, "", True, True)


@pytest.mark.parametrize(
    "text", [b"{{- if .Values.on }}\nkind: Job\n{{- end }}", b"kind: Job\nname: {{ .Release.Name }}"]
)
def test_a_helm_template_is_named_as_such(text):
    code, _, err = convert("-", stdin=text)
    assert (code, "a Helm template that is not yet rendered" in err) == (125, True)


def test_the_empty_output_of_a_command_that_failed_is_not_passed_on():
    assert convert("-") == (125, "", "Error: standard input holds no manifest\n")


def test_namesakes_with_two_images_each_need_their_own_entrypoint():
    jobs = [job(container={"command": None, "image": one}, metadata={"name": "x", "namespace": one}) for one in "ab"]
    with pytest.raises(CommandError, match="NAMESPACE/JOB"):
        converted(*jobs, entrypoints={"x": ["run"]})
    given = Choices.from_options(False, ("x=one", "b/x=two"), (), None).entrypoints
    assert [one["spec"]["command"] for one in converted(*jobs, entrypoints=given)] == [["one"], ["two"]]


def test_an_owner_that_keeps_the_original_is_noted():
    owner = {"kind": "Cluster", "name": "db", "controller": True}
    assert "Cluster db, will keep the original" in notes_on(job(metadata={"ownerReferences": [owner]}))


@pytest.mark.parametrize("trap", ["trap 'echo a; exit' TERM", "trap -- 'echo a; exit' TERM"])
def test_a_trap_is_seen_behind_an_entrypoint(trap):
    spec = spec_of(job(container={"command": None, "args": [trap]}), entrypoints={None: ["/bin/sh", "-c"]})
    assert spec["interrupt"] == {"target": "Shell"}


@pytest.mark.parametrize(
    ("events", "kind"),
    [("test", "ShellJob"), ("pre-upgrade,pre-rollback", "ShellJob"), ("pre-install, post-upgrade", "ShellTask")],
)
def test_only_install_and_upgrade_hooks_become_tasks(events, kind):
    made = converted(job(metadata={"annotations": {"helm.sh/hook": events}}), task=True, operator_image="operator:1")
    assert yaml.safe_load(made[0]["data"]["job.yaml"])["kind"] == kind


def test_a_schedule_that_never_comes_is_left_out():
    original = cron_job(job())
    original["spec"]["schedule"] = "0 0 31 2 *"
    assert "schedule" not in spec_of(original)
    assert "only by `shelljob trigger`" in notes_on(original)


def test_a_starting_deadline_of_nothing_is_refused_with_advice():
    original = cron_job(job())
    original["spec"]["startingDeadlineSeconds"] = 0
    with pytest.raises(CommandError, match="Remove it, or set it"):
        converted(original)


def test_a_list_from_the_api_server_is_unpacked():
    item = {key: job()[key] for key in ("metadata", "spec")}
    listed = json.dumps({"apiVersion": "batch/v1", "kind": "JobList", "items": [item]})
    assert yaml.safe_load(convert("-", stdin=listed.encode())[1])["kind"] == "ShellJob"


def test_a_closed_standard_input_is_refused():
    done = subprocess.run(["sh", "-c", '"$0" convert - <&-', SHELLJOB], capture_output=True, text=True)
    assert (done.returncode, "it is closed" in done.stderr) == (125, True)


def test_a_changed_checksum_is_a_new_revision_of_a_task():
    def template(checksum, metadata=None):
        annotations = {"checksum/sql": checksum, "hashicorp.com/role": "db", "rollme": checksum}
        original = job(metadata=metadata, pod_metadata={"annotations": annotations})
        first = converted(original, task=True, operator_image="operator:1")[0]
        task = yaml.safe_load(first["data"]["job.yaml"]) if metadata else first
        return task["spec"]["jobTemplate"]["metadata"]

    assert template("a") == template("a", HOOK) == {"annotations": {"checksum/sql": "a"}}


def test_the_marks_of_deploy_tools_are_dropped_with_a_note():
    labels = {"app.kubernetes.io/instance": "shop", "kustomize.toolkit.fluxcd.io/name": "apps"}
    annotations = {"argocd.argoproj.io/tracking-id": "shop:batch/Job:a/work", "meta.helm.sh/release-name": "shop"}
    kept = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
    original = job(metadata={"labels": labels, "annotations": annotations | kept, "finalizers": ["example.com/wait"]})
    assert converted(original)[0]["metadata"] == {"name": "work", "annotations": kept}
    assert [key for key in (*labels, *annotations, "example.com/wait") if key not in notes_on(original)] == []


@pytest.mark.parametrize(("metadata", "is_kept"), [({}, True), ({"uid": "1"}, False)])
def test_the_instance_label_is_kept_unless_the_job_is_from_the_cluster(metadata, is_kept):
    (made,) = converted(job(metadata={"labels": {"app.kubernetes.io/instance": "shop"}, **metadata}))
    assert ("labels" in made["metadata"]) == is_kept


@pytest.mark.parametrize(
    ("options", "left"), [("Force=true,Replace=true", None), ("Replace=true, Prune=false", "Prune=false")]
)
def test_argo_cd_is_not_asked_to_create_a_task_anew(options, left):
    key = "argocd.argoproj.io/sync-options"
    original = job(metadata={"annotations": {key: options}})
    assert converted(original, task=True)[0]["metadata"].get("annotations", {}).get(key) == left
    assert "Replace=true is dropped" in notes_on(original, task=True)
    assert converted(original)[0]["metadata"]["annotations"] == {key: options}


@pytest.mark.parametrize(
    "follows",
    [
        lambda name: {
            "args": [f"kubectl get pod $P -o jsonpath='{{.status.containerStatuses[?(@.name==\"{name}\")]}}'"]
        },
        lambda name: {"command": ["kubectl", "logs", "-f", "$(POD)", "-c", name]},
        lambda name: {"env": [{"name": "WATCHED_CONTAINER", "value": name}]},
    ],
)
def test_a_container_that_looks_for_the_main_one_is_refused_with_advice_that_works(follows):
    def pair(name, named):
        return [{"name": name, "image": "a", "command": ["a"]}, {"name": "after", "image": "b", **follows(named)}]

    with pytest.raises(CommandError, match=r"move dump to initContainers .* rename dump to job in both"):
        converted(job(pod={"containers": pair("dump", "dump")}), containers=("dump",))
    for name, named in (("job", "job"), ("dump", "dump-2")):
        assert spec_of(job(pod={"containers": pair(name, named)}), containers=(name,))["image"] == "a"


def test_a_kept_job_passes_through_and_the_rest_is_converted():
    shards = as_stream(job("shards", parallelism=3, metadata={"namespace": "a"}))
    text = f"{as_stream(job())}---\n{shards}".encode()
    assert "add --keep NAME" in convert("-", stdin=text)[2]
    for name in ("shards", "a/shards"):
        code, out, _ = convert("--keep", name, "-", stdin=text)
        assert (code, "kind: ShellJob" in out, out.endswith(shards)) == (0, True, True)
    assert "--keep: no Job or CronJob here is named b/shards" in convert("--keep", "b/shards", "-", stdin=text)[2]


def test_all_refusals_of_one_job_come_at_once():
    container = {"command": None, "volumeDevices": [{"name": "disk"}], "lifecycle": {"stopSignal": "SIGSTOP"}}
    original = job(metadata=HOOK, container=container, parallelism=2, **policy({"action": "FailJob", **DISRUPTION}))
    lines = convert("-", stdin=as_stream(original).encode())[2].splitlines()
    remedies = ["--operator-image", "set completions", "--entrypoint", "Remove the rule", "file system", "stopSignal"]
    assert [remedy in line for remedy, line in zip(remedies, lines, strict=True)] == [True] * 6


def test_the_refusal_of_several_containers_says_which_would_need_an_entrypoint():
    with pytest.raises(CommandError, match="If you name b, pass --entrypoint too"):
        converted(job(pod={"containers": [{"name": "a", "command": ["a"]}, {"name": "b"}]}))


def test_an_ordinary_cron_job_gets_no_note_and_no_default():
    container = {"command": ["sh", "-c", "# only one command\n\nwork\n"]}
    of = job(container=container, pod={"restartPolicy": "OnFailure"}, activeDeadlineSeconds=43200)
    original = cron_job(of, schedule="*/5 * * * *")
    spec = spec_of(original)
    assert (notes_on(original), list(spec)) == ("", ["schedule", "concurrencyPolicy", "jobTemplate"])
    assert {"retry": {"limit": 6, "factor": 2}, "totalTimeout": "12h"}.items() <= spec["jobTemplate"]["spec"].items()


def test_history_limits_that_the_api_server_filled_in_are_left_out():
    spec = spec_of(cron_job(job(metadata={"uid": "1"}), successfulJobsHistoryLimit=5, failedJobsHistoryLimit=1))
    assert (spec["successfulJobsHistoryLimit"], "failedJobsHistoryLimit" in spec) == (5, False)


def test_changes_of_meaning_come_before_advice_which_is_given_once():
    careless = {"command": ["sh", "-c", "dump\nupload"]}
    change, advice = notes_on(job("a", container=careless), job("b", container=careless | {"tty": True})).splitlines()
    assert (change.startswith("Job b: stdin and tty"), advice.startswith("Job a, Job b: as before")) == (True, True)


@pytest.mark.parametrize("text", ["SHELL=/bin/sh\n*/5 1-3 * * mon-fri /bin/sync\n", "# nightly\n@daily backup\n"])
def test_a_crontab_is_named_as_such(text):
    code, _, err = convert("-", stdin=text.encode())
    assert (code, "standard input is a crontab" in err, "Move a crontab" in err) == (125, True, True)


def test_a_hooks_runner_is_protected_and_placed_as_the_original_was():
    nodes = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": []}}}
    placement = {
        "priorityClassName": "high",
        "nodeSelector": {"pool": "steady"},
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": "registry"}],
    }
    protection = {"descheduler.alpha.kubernetes.io/prefer-no-eviction": "true"}
    original = job(
        metadata=HOOK,
        pod=placement | {"affinity": nodes | {"podAntiAffinity": {}}},
        pod_metadata={"annotations": protection | {"vault.hashicorp.com/agent-inject": "true"}},
    )
    runner = converted(original, operator_image="operator:1")[-1]["spec"]["template"]
    assert (placement | {"affinity": nodes}).items() <= runner["spec"].items()
    assert runner["metadata"]["labels"]["velero.io/exclude-from-backup"] == "true"
    assert runner["metadata"]["annotations"] == protection | {
        "karpenter.sh/do-not-disrupt": "true",
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
        "linkerd.io/inject": "disabled",
    }
