"""What `shelljob convert` makes of a Job that runs several pods."""

import subprocess

import pytest

from shelljob_operator.cli.output.terminal import CommandError
from tests.originals import as_stream, converted, cron_job, job, notes_on
from tests.support import SHELLJOB

INDEXED = {"completionMode": "Indexed", "completions": 5}
OUR_INDEX = {"fieldRef": {"fieldPath": "metadata.labels['shelljob.dev/item-index']"}}
INDEX_VARIABLE = {"name": "JOB_COMPLETION_INDEX", "valueFrom": OUR_INDEX}


def spec_of(original):
    return converted(original)[0]["spec"]


def rule(action):
    return {"podFailurePolicy": {"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [42]}}]}}


@pytest.mark.parametrize(
    ("fields", "for_each", "retries"),
    [
        ({"completions": 1, "parallelism": 3}, None, 6),
        ({"completions": 3}, {"count": 3, "maxFailures": 1}, 6),
        ({"completions": 3, "parallelism": 50_000}, {"count": 3, "parallelism": 3, "maxFailures": 1}, 6),
        ({"completionMode": "Indexed"}, {"count": 1}, 6),
        (INDEXED | {"backoffLimitPerIndex": 2, "parallelism": 2}, {"count": 5, "parallelism": 2}, 2),
        (INDEXED | {"backoffLimitPerIndex": 0, "maxFailedIndexes": 0}, {"count": 5, "maxFailures": 1}, None),
        (INDEXED | {"backoffLimitPerIndex": 1, "maxFailedIndexes": 2}, {"count": 5, "maxFailures": 3}, 1),
        (INDEXED | {"backoffLimitPerIndex": 1, "maxFailedIndexes": 5}, {"count": 5}, 1),
    ],
)
def test_completions_become_a_count(fields, for_each, retries):
    spec = spec_of(job(**fields))
    assert (spec.get("forEach"), spec.get("retry", {}).get("limit")) == (for_each, retries)
    assert spec_of(cron_job(job(**fields)))["jobTemplate"]["spec"] == spec


def test_an_exit_code_that_fails_an_index_is_fatal_for_the_item():
    assert spec_of(job(**INDEXED, backoffLimitPerIndex=1, **rule("FailIndex")))["retry"]["fatalExitCodes"] == [42]


def test_each_container_of_an_indexed_job_gets_the_index_unless_it_has_its_own():
    own = [{"name": "JOB_COMPLETION_INDEX", "value": "7"}]
    pod = {"initContainers": [{"name": "fetch"}, {"name": "own", "env": own}]}
    spec = spec_of(job(container={"env": [{"name": "A", "value": "a"}]}, pod=pod, **INDEXED))
    assert spec["env"] == [{"name": "A", "value": "a"}, INDEX_VARIABLE]
    assert [container["env"] for container in spec["pod"]["spec"]["initContainers"]] == [[INDEX_VARIABLE], own]
    assert "env" not in spec_of(job(completions=5))


def test_a_shell_text_in_which_kubernetes_expands_the_index_stays_a_command():
    command = ["sh", "-c", "work $(JOB_COMPLETION_INDEX)"]
    assert spec_of(job(container={"command": command}, **INDEXED))["command"] == command


@pytest.mark.parametrize("part", ["labels", "annotations"])
def test_a_reference_to_the_jobs_own_index_is_rewritten(part):
    theirs = {"fieldRef": {"fieldPath": f"metadata.{part}['batch.kubernetes.io/job-completion-index']"}}
    spec = spec_of(job(container={"env": [{"name": "SHARD", "valueFrom": theirs}]}, **INDEXED))
    assert spec["env"][0] == {"name": "SHARD", "valueFrom": OUR_INDEX}


def test_a_comment_follows_its_field_into_for_each():
    text = as_stream(job(**INDEXED)).replace("completions: 5", "completions: 5 # shards")
    done = subprocess.run([SHELLJOB, "convert", "-"], input=text, capture_output=True, text=True, check=True)
    assert "count: 5 # shards" in done.stdout


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"completions": 3}, "each item has so many retries"),
        ({"completions": 3, "parallelism": 2, "backoffLimit": 0}, "now finish instead of being stopped"),
        (INDEXED | {"backoffLimitPerIndex": 1, "backoffLimit": 3}, "backoffLimit is dropped"),
        (INDEXED | {"backoffLimitPerIndex": 1, "backoffLimit": 2**31 - 1, "parallelism": 2}, None),
    ],
)
def test_what_differs_is_noted(fields, said):
    notes = notes_on(job(**fields))
    assert said in notes if said else not notes


@pytest.mark.parametrize(
    ("fields", "remedy"),
    [
        ({"parallelism": 2}, "set completions to 2"),
        ({"completions": 10_001}, "at most 10000 items"),
        (INDEXED | {"successPolicy": {"rules": [{"succeededCount": 1}]}}, "Remove successPolicy"),
        (INDEXED | {"pod": {"subdomain": "workers"}}, "find each other"),
        (INDEXED | {"backoffLimitPerIndex": 1} | rule("FailJob"), "Change FailJob to FailIndex"),
        (INDEXED | rule("FailIndex"), "need backoffLimitPerIndex"),
        (INDEXED | {"container": {"env": "A=a"}}, "container main: env"),
        ({"completions": 3, "backoffLimitPerIndex": 1}, "needs `completionMode: Indexed`"),
    ],
)
def test_what_a_group_cannot_do_is_refused(fields, remedy):
    with pytest.raises(CommandError, match=remedy):
        converted(job(**fields))
