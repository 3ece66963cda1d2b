"""What the commands print and send for groups and their items, against a mock on loopback that stores objects."""

import json
import sys

import pytest

from shelljob_operator.api import names
from shelljob_sidecar.protocol import item_list
from tests.local.stored_objects import TIME, job, schedule, storing_cluster

ITEMS = ["a", "b\x1b[2J\nc", "d"]
SHOWN_ITEM = r"b\x1b[2J\nc"
FAILURE = {"index": 1, "item": ITEMS[1], "job": "g-g-1", "reason": "ScriptFailed", "exitCode": 3, "logTail": "no\x07"}
ONE_FAILED = {"total": 3, "succeeded": 2, "failed": 1, "kept": [2, 0], "failures": [FAILURE]}
ALL_SUCCEEDED = {"total": 3, "succeeded": 3}


def group(name="g", phase="Failed", progress=ONE_FAILED, *, for_each=None, **more):
    listed = {"group": progress} if progress else {}
    return job(name, phase, spec={"forEach": for_each or {"items": ITEMS}}, **listed, **more)


def item(index, phase="Failed", *, labels=None, **status):
    labels = {names.GROUP_UID_LABEL: "g", names.ITEM_INDEX_LABEL: str(index)} | (labels or {})
    annotations = {names.GROUP_ANNOTATION: "g", names.ITEM_ANNOTATION: ITEMS[index]}
    return job(f"g-g-{index}", phase, labels=labels, annotations=annotations, **status)


def attempt(pod):
    return [{"number": 1, "pod": pod, "startTime": TIME, "finishTime": TIME}]


def rerun_of_g(phase, progress, **annotations):
    """Returns the group g, and its rerun h."""
    annotations = {names.RERUN_OF_ANNOTATION: "g,1", names.CONTINUES_ANNOTATION: "g,g"} | annotations
    return group(annotations={names.RERUN_AS_ANNOTATION: "h"}), group("h", phase, progress, annotations=annotations)


@pytest.fixture
def cluster(tmp_path):
    with storing_cluster(tmp_path) as cluster:
        yield cluster


def test_under_a_selector_a_group_stands_for_its_items(cluster):
    cluster.objects = [item(1), group(), job("other", "Succeeded")]
    assert cluster.run("wait", "-l", "team=x", "-o", "name", code=1).stdout.split() == ["shelljob/g", "shelljob/other"]
    cluster.run("suspend", "-l", "team=x")
    assert sorted(cluster.patched) == ["g", "other"]
    assert cluster.run("rerun", "--failed", "-l", "team=x").stdout.count("created from g\n") == 1
    only_items = f"{names.GROUP_UID_LABEL}=g"
    assert cluster.run("wait", "-l", only_items, "-o", "name", code=1).stdout == "shelljob/g-g-1\n"


def test_an_item_is_no_run_and_is_in_no_history(cluster):
    of_schedule = {names.SCHEDULE_LABEL: "s"}
    cluster.objects = [schedule(lastJob="g"), group(labels=of_schedule), item(0, "Running", labels=of_schedule)]
    assert cluster.run("wait", "schedule/s", "-o", "name", "--timeout", "5", code=1).stdout == "shelljob/g\n"
    cluster.objects = [group(), item(1)]
    assert [row["job"] for row in json.loads(cluster.run("history", "-o", "json").stdout)] == ["g"]


@pytest.mark.parametrize(
    ("objects", "words", "continues"),
    [
        ([group()], [], "g,g"),
        ([group(phase="Succeeded", progress=ALL_SUCCEEDED)], ["--all"], "g,g,all"),
        ([group(progress=None)], [], "g,g"),
        (rerun_of_g("Failed", ONE_FAILED), [], "h,h"),
        (rerun_of_g("Cancelled", None), [], "g,g"),
        (rerun_of_g("Failed", ONE_FAILED)[:1], ["--all"], "g,g,all"),
    ],
    ids=["failed", "all", "never listed", "rerun before", "rerun without a list", "rerun deleted"],
)
def test_a_rerun_continues_the_latest_group_that_knows_its_items(cluster, objects, words, continues):
    cluster.objects = objects
    cluster.run("rerun", "g", *words)
    (created,) = cluster.created
    assert created["metadata"]["annotations"][names.CONTINUES_ANNOTATION] == continues
    assert cluster.patched == [body["metadata"]["name"] for body in objects]


@pytest.mark.parametrize(
    ("objects", "name", "said"),
    [
        ([group(phase="Succeeded", progress=ALL_SUCCEEDED)], "g", "every item of g has succeeded; --all"),
        (rerun_of_g("Succeeded", ALL_SUCCEEDED), "g", "every item of h has succeeded; --all"),
        (rerun_of_g("Running", ONE_FAILED), "g", "g was rerun as h, which has not finished"),
        (rerun_of_g("Failed", ONE_FAILED)[:1], "g", "rerun as h, which has been deleted"),
        ([rerun_of_g("Failed", ONE_FAILED)[0], group("h")], "g", "rerun as h, which has been deleted"),
        (rerun_of_g("Failed", None)[1:], "h", "a rerun of g, which has been deleted"),
        ([group(), item(1)], "g-g-1", "use `shelljob rerun g`"),
    ],
    ids=["succeeded", "mended", "being rerun", "rerun deleted", "rerun's name reused", "original deleted", "item"],
)
def test_a_rerun_that_could_repeat_an_item_unasked_is_refused(cluster, objects, name, said):
    cluster.objects = objects
    assert said in cluster.run("rerun", name, code=125).stderr
    assert cluster.created == []


def test_a_second_rerun_is_refused_though_the_first_is_not_recorded_on_the_group(cluster):
    cluster.objects = [group()]
    cluster.run("rerun", "g")
    cluster.objects += cluster.created
    assert f"was rerun as {cluster.created[0]['metadata']['name']}" in cluster.run("rerun", "g", code=125).stderr


def test_rerun_failed_passes_over_a_group_that_its_rerun_has_mended(cluster):
    cluster.objects = rerun_of_g("Succeeded", ALL_SUCCEEDED)
    assert "none has failed" in cluster.run("rerun", "--failed", "g").stderr


def test_a_schedules_group_is_rerun_from_the_template_with_its_old_items(cluster):
    run = group()
    run["metadata"]["ownerReferences"] = [{"kind": "ShellCronJob", "name": "s"}]
    cluster.objects = [run, schedule()]
    cluster.run("rerun", "g")
    (created,) = cluster.created
    assert created["spec"] == {"script": "new", "forEach": {"items": ITEMS}}
    assert created["metadata"]["labels"][names.TRIGGER_LABEL] == "Backfill"
    cluster.objects = [run, schedule({"forEach": {"count": 3}})]
    assert "their items do not match" in cluster.run("rerun", "g", code=125).stderr


def test_a_saved_rerun_runs_afresh_and_a_saved_item_is_refused(cluster):
    cluster.run("run", "-d", "-", stdin=json.dumps(rerun_of_g("Failed", ONE_FAILED)[1]))
    assert cluster.created[0]["metadata"]["annotations"] == {}
    assert "an item of the group g" in cluster.run("run", "-d", "-", stdin=json.dumps(item(1)), code=125).stderr


def test_describe_shows_a_groups_items_as_text_and_loads_nothing_heavy(cluster):
    progress = ONE_FAILED | {"succeeded": 0, "active": [0]}
    cluster.objects = [group(phase="Running", progress=progress), item(0, "Running", reason="Running"), item(1)]
    done = cluster.run("describe", "g", before=[sys.executable, "-X", "importtime"])
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "Items: 1 of 3 finished: 1 failed, 1 active, 1 not started" in lines
    assert lines[lines.index("Failed items:") + 2] == f"{SHOWN_ITEM} g-g-1 Failed ScriptFailed 3 -"
    assert lines[lines.index("Active items:") + 2 :][:2] == ["a g-g-0 Running Running - -", ""]
    assert lines[-2:] == ["Last lines of g-g-1, which failed first:", r"no\x07"]
    assert "pydantic" not in done.stderr


def test_describe_shows_an_items_place_and_any_jobs_inputs(cluster):
    cluster.objects = [item(1, after=[{"jobName": "dump", "outputs": {"file": "new"}, "lostOutputs": ["big"]}])]
    cluster.objects[0]["metadata"]["annotations"][names.INPUTS_ANNOTATION] = '{"file": "old", "day": "1"}'
    described = cluster.run("describe", "g-g-1").stdout
    assert f"Group:         g\nItem:          {SHOWN_ITEM}\nItem index:    1\n" in described
    assert "Inputs:\n  day=1\n  big: lost (too large, or no longer on record)\n  file=new\n" in described


@pytest.fixture
def listed_group(cluster):
    packed = item_list.pack(ITEMS)
    progress = ONE_FAILED | {"packedList": packed, "kept": [0], "surplus": [2]}
    items = [item(index, attempts=attempt(f"pod-{index}")) for index in (0, 1)]
    cluster.objects = [group(progress=progress, for_each={"itemsScript": "list"}, attempts=attempt("listing")), *items]
    cluster.logs = {"listing": f"asking\n\n{item_list.as_log_lines(packed)}", "pod-0": "one\ntwo", "pod-1": "no"}


@pytest.mark.usefixtures("listed_group")
def test_a_groups_log_is_its_listing_and_then_its_items(cluster):
    done = cluster.run("logs", "g")
    assert done.stdout.splitlines() == ["asking", "[a] one", "[a] two", f"[{SHOWN_ITEM}] no"]
    assert "the logs of 1 of its items have been deleted" in done.stderr


@pytest.mark.usefixtures("listed_group")
def test_one_items_log_is_picked_by_its_text(cluster):
    assert cluster.run("logs", "g", "--item", "a").stdout == "one\ntwo\n"
    assert "has no job for that item" in cluster.run("logs", "g", "--item", "d", code=125).stderr
    assert "has no item z" in cluster.run("logs", "g", "--item", "z", code=125).stderr
    assert "has no forEach" in cluster.run("logs", "g-g-0", "--item", "a", code=125).stderr


def item_pod(index):
    labels = {names.JOB_UID_LABEL: f"g-g-{index}", names.GROUP_UID_LABEL: "g", names.HELD_LABEL: "true"}
    metadata = {"name": f"pod-{index}", "uid": f"pod-{index}", "creationTimestamp": TIME}
    metadata |= {"labels": labels | {names.ATTEMPT_LABEL: "1"}, "annotations": {names.LOCKS_ANNOTATION: "db=2"}}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "job"}]}, "status": {}}


def test_a_group_with_an_unreachable_item_is_unlocked_only_when_no_other_item_runs(cluster):
    holder = group(phase="Running", reason="NodeUnreachable", locks=[{"name": "db", "limit": 2}])
    cluster.objects = [holder, item(0, "Running", reason="NodeUnreachable"), item_pod(0)]
    cluster.objects += [item(1, "Running", reason="Running"), item_pod(1)]
    assert "running in pod pod-1" in cluster.run("unlock", "g", code=125).stderr
    assert "its group g" in cluster.run("unlock", "g-g-1", code=125).stderr
    cluster.objects.pop()
    cluster.run("unlock", "g")
    assert cluster.patched == ["g"]


def test_the_pods_of_a_holding_groups_items_are_no_further_holders(cluster):
    locks = [{"name": "db", "limit": 2}]
    waiter = job("waiter", "Running", spec={"locks": locks}, inLineSince=TIME)
    cluster.objects = [group(phase="Running", locks=locks), item_pod(0), waiter]
    assert [row["job"] for row in json.loads(cluster.run("locks", "-o", "json").stdout)] == ["g", "waiter"]
    del cluster.objects[0]
    assert [row["job"] for row in json.loads(cluster.run("locks", "-o", "json").stdout)] == ["pod/pod-0", "waiter"]
