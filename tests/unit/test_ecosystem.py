"""What other tools and the manual know of ShellJob stays true."""

import json
import re

import jsonschema
import lupa
import pytest
import yaml

from shelljob_operator.api.job_status import WaitReason
from shelljob_operator.api.request import RequestReason
from shelljob_operator.api.schedule import ScheduleReason
from shelljob_operator.daemon.controllers.kinds import CONTROLLERS
from shelljob_sidecar.protocol.verdict import Reason
from tests.support import ROOT, manifest

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def validator(kind):
    return jsonschema.Draft7Validator(json.loads((ROOT / f"deploy/schemas/{kind.lower()}.json").read_text()))


def test_the_editor_schemas_accept_every_manifest_in_the_examples_and_the_manual():
    texts = [path.read_text() for path in ROOT.glob("examples/*.yaml")]
    texts += [block for page in PAGES for block in re.findall(r"```yaml\n(apiVersion.*?)```", page.read_text(), re.S)]
    ours = [one for text in texts for one in yaml.safe_load_all(text) if one["kind"].startswith("Shell")]
    assert len(ours) > 4
    for one in ours:
        validator(one["kind"]).validate(one)


@pytest.mark.parametrize(
    "spec", [{"gracetimeout": 1}, {"graceTimeout": "soon"}, {"pod": {"spec": {"nodeSelecter": {}}}}]
)
def test_the_editor_schema_marks_mistakes(spec):
    assert not validator("ShellJob").is_valid(manifest(script="", **spec))


def holds(**conditions):
    return {"conditions": [{"type": kind, "status": str(status)} for kind, status in conditions.items()]}


@pytest.mark.parametrize(
    ("kind", "status", "health"),
    [
        ("ShellJob", {"phase": "Succeeded", "observedGeneration": -1}, "Progressing"),
        ("ShellJob", {"phase": "Running"}, "Progressing"),
        ("ShellJob", {"phase": "Pending", "reason": "Restored"}, "Degraded"),
        ("ShellJob", {"phase": "Succeeded"}, "Healthy"),
        ("ShellJob", {"phase": "Failed"}, "Degraded"),
        ("ShellCronJob", {"reason": "Running"}, "Healthy"),
        ("ShellCronJob", {"reason": "Suspended"}, "Healthy"),
        ("ShellCronJob", {"reason": "Disabled", **holds(Ready=True, Stalled=False)}, "Healthy"),
        ("ShellCronJob", {"reason": "Invalid", **holds(Ready=False, Stalled=True)}, "Degraded"),
        ("ShellTask", {"observedGeneration": 0, **holds(Ready=True)}, "Progressing"),
        ("ShellTask", {"reason": "Settling", **holds(Ready=False, Stalled=False)}, "Progressing"),
        ("ShellTask", {"reason": "Succeeded", **holds(Ready=True, Stalled=False)}, "Healthy"),
        ("ShellTask", {"reason": "Failed", **holds(Ready=False, Stalled=True)}, "Degraded"),
        ("ShellTask", {"reason": "Suspended", **holds(Ready=False)}, "Suspended"),
        ("ShellAlert", holds(Delivered=False), "Healthy"),
        ("ShellAlert", holds(Stalled=True), "Degraded"),
        ("ShellRequest", {}, "Progressing"),
        ("ShellRequest", {"reason": "Accepted"}, "Healthy"),
        ("ShellRequest", {"reason": "Suspended"}, "Degraded"),
    ],
)
def test_argo_cd_health(kind, status, health):
    checks = yaml.safe_load((ROOT / "deploy/argocd/health.yaml").read_text())["data"]
    lua = lupa.LuaRuntime()
    lua.globals().obj = lua.table_from(
        {"metadata": {"generation": 1}, "status": {"observedGeneration": 1, **status}}, recursive=True
    )
    assert lua.execute(checks[f"resource.customizations.health.shelljob.dev_{kind}"]).status == health


def test_each_reason_is_in_the_manual():
    page = (ROOT / "docs/reasons.md").read_text()
    assert [
        reason for reason in (*Reason, *WaitReason, *ScheduleReason, *RequestReason) if f"`{reason}`" not in page
    ] == []


def test_the_architecture_page_says_where_each_field_takes_effect():
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition("## Where each field takes effect")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.M))))
    assert listed == {field.alias for one in CONTROLLERS for field in one.kind.spec.model_fields.values()}
    packages = {"": ROOT / "operator/shelljob_operator", "sidecar:": ROOT / "sidecar/shelljob_sidecar"}
    files = re.findall(r"`(sidecar:|)([a-z][\w/]*\.py)`", table)
    assert [file for package, file in files if not (packages[package] / file).exists()] == []


def test_each_link_leads_somewhere():
    prose = {page: re.sub(r"(?s)```.*?```", "", page.read_text()) for page in PAGES}
    links = [(page, link) for page, text in prose.items() for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
