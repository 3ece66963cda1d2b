"""Debug jobs, as the command line builds them, against the real controllers."""

import asyncio

import pytest

from shelljob_operator.actions import ActionError, debug
from shelljob_operator.api import facts, names
from shelljob_operator.kube.resources import CONFIG_MAPS, JOBS, SCHEDULES
from tests.support import config_map, manifest
from tests.unit.model.calendars import Calendars
from tests.unit.model.chains import AT_10, AT_20, after
from tests.unit.model.promises import status
from tests.unit.model.server import name, parcel_of


class Debuggers(Calendars):
    """A team that also stands in for the command line's client."""

    async def get(self, resource, namespace, called):
        return self.server.find(resource, called)

    def debug(self, source, **parameters):
        if source["kind"] == SCHEDULES.kind:
            built = asyncio.run(debug.build_for_schedule(self, source, parameters))
        else:
            built = asyncio.run(debug.build_for_job(self, source))
        built["metadata"]["name"] = "shell"
        self.add(JOBS, built)
        self.settle()

    def parcel(self, prefix):
        return parcel_of(*self.running(prefix))

    def metric(self, metric, **labels):
        families = self.leader.context.metrics.registry.collect()
        samples = [one for family in families for one in family.samples if one.name == f"shelljob_{metric}"]
        return sum(one.value for one in samples if labels.items() <= one.labels.items())


@pytest.fixture
def team():
    return Debuggers()


def test_a_debug_job_has_its_originals_variables_and_texts_but_no_hooks_or_retries(team):
    team.server.create(CONFIG_MAPS, config_map("texts", start="a", end="b", data={"run": "old"}))
    texts = {"scriptFrom": {"configMapKeyRef": {"name": "texts", "key": "run"}}, "hooks": {"configMap": "texts"}}
    template = {"spec": texts | after("dump") | {"retry": {"limit": 3}}, "metadata": {"labels": {"team": "x"}}}
    team.schedule("dump", schedule=AT_10)
    parameters = [{"name": "REGION", "default": "eu"}]
    team.add(
        SCHEDULES, manifest("load", None, "ShellCronJob", jobTemplate=template, schedule=AT_20, parameters=parameters)
    )
    team.until(10)
    team.succeeds("dump", file="a.sql")
    team.until(20)
    original = team.parcel("load")[0]
    team.server.delete(CONFIG_MAPS, "texts")
    team.debug(*team.jobs_of("load"))
    plan, programs = team.parcel("shell")
    assert plan.variables == original.variables | {"SHELLJOB_NAME": "shell"}
    assert (plan.variables["SHELLJOB_INPUT_file"], plan.variables["REGION"]) == ("a.sql", "eu")
    assert (plan.debug, original.debug, plan.timeout, plan.policy[0], programs) == (
        True,
        False,
        3600,
        0,
        {"script": "old"},
    )
    assert team.server.find(JOBS, "shell")["metadata"]["labels"] == {
        "team": "x",
        names.DEBUG_LABEL: name(*team.jobs_of("load")),
    }


def test_an_items_debug_job_has_its_item_and_its_groups_files_and_locks(team):
    team.job("export", forEach={"items": ["acme"]}, files={"lib.sh": "text"}, locks=[{"name": "db"}])
    original = team.parcel("export")[0]
    team.ends("export", "fails")
    (item,) = filter(facts.item_reference, team.server.all(JOBS))
    team.debug(item)
    plan = team.parcel("shell")[0]
    assert plan.variables == original.variables | {"SHELLJOB_NAME": "shell"}
    assert (plan.args, plan.files) == (["acme"], {"lib.sh": "text"})
    assert [lock["name"] for lock in status(team.server.find(JOBS, "shell"))["locks"]] == ["db"]
    team.server.delete(JOBS, "export")
    with pytest.raises(ActionError, match="the group export, which has been deleted"):
        team.debug(item)


@pytest.mark.parametrize("ending", ["succeeds", "fails"])
def test_a_debug_job_counts_for_nothing_and_leaves_nothing(team, ending):
    team.schedule("dump", {"forEach": {"count": 2}, "requiredInputs": ["file"]}, concurrencyPolicy="Forbid")
    team.schedule("mail", runAfter={"cronJobName": "dump"})
    team.job("by-name", after=[{"jobName": "shell", "result": "Any"}])
    team.job("by-schedule", **after("dump"))
    before = team.state()
    team.debug(team.server.find(SCHEDULES, "dump"))
    assert team.state() == before
    team.ends("shell", ending)
    team.passes(120)
    assert sorted(map(name, team.server.all(JOBS))) == ["by-name", "by-schedule"]
    assert (team.running(), team.news(), team.state(), team.metric("runs_total")) == ([], [], before, 0)


def test_a_schedules_debug_job_has_parameters_and_the_latest_inputs_of_its_chain(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("export", schedule=AT_10)
    team.until(10)
    team.succeeds("dump", file="a.sql")
    team.succeeds("export", rows="7")
    team.schedule(
        "load", after("export"), runAfter={"cronJobName": "dump"}, parameters=[{"name": "R", "default": "eu"}]
    )
    team.debug(team.server.find(SCHEDULES, "load"), R="us")
    wanted = ("R", "SHELLJOB_INPUT_file", "SHELLJOB_INPUT_rows", "SHELLJOB_SOURCE", "SHELLJOB_TRIGGER")
    assert team.variables("shell", *wanted) == ["us", "a.sql", "7", "load", "Manual"]


def test_a_debug_job_that_never_gets_its_lock_goes_away_by_itself(team):
    team.job("holder", locks=[{"name": "db"}])
    team.debug(team.server.find(JOBS, "holder"))
    assert (status(team.server.find(JOBS, "shell"))["reason"], team.metric("jobs_waiting")) == ("WaitingForLock", 0)
    team.passes(2 * 3600 + 120)
    assert (team.server.find(JOBS, "shell"), team.news()) == (None, [])
