"""Run last: the operator used each right that the chart gives it, and needed no other."""

import os

import pytest
import yaml

from shelljob_operator.api.values import time_of
from tests.cluster.harness import SPELLS_WITHOUT_RIGHTS, operator_requests
from tests.support import ROOT

pytestmark = pytest.mark.audit


@pytest.fixture(scope="module")
def requests():
    since = float(os.environ.get("SHELLJOB_TEST_SINCE", 0))
    excused = [tuple(map(float, line.split())) for line in SPELLS_WITHOUT_RIGHTS.read_text().splitlines()]
    return [
        event
        for event in operator_requests(since)
        if not any(start <= time_of(event["stageTimestamp"]) <= end for start, end in excused)
    ]


def right(event):
    target = event.get("objectRef", {})
    return event["verb"], "/".join(filter(None, [target.get("resource"), target.get("subresource")]))


def test_each_right_is_used(requests):
    objects = list(yaml.safe_load_all((ROOT / "deploy/operator.yaml").read_text()))
    bound = {one["roleRef"]["name"] for one in objects if "roleRef" in one}  # the other roles are for users
    rules = [rule for one in objects if one["metadata"]["name"] in bound for rule in one.get("rules", ())]
    granted = {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}
    assert ("create", "pods") in granted
    assert granted - set(map(right, requests)) == set()


def test_no_request_is_forbidden(requests):
    decisions = {
        (event.get("annotations", {}).get("authorization.k8s.io/decision"), right(event)) for event in requests
    }
    assert ("allow", ("create", "pods")) in decisions
    assert {asked for decision, asked in decisions if decision == "forbid"} == set()
