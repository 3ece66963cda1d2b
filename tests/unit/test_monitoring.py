"""Tests the shipped Prometheus rules with promtool, over the metrics that the operator exports in each situation."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from shelljob_operator.api import names
from shelljob_operator.api.job_status import JobStatus
from shelljob_operator.api.values import time_text
from shelljob_operator.daemon.metrics import Metrics
from tests.support import ROOT, unavailable

RULES = ROOT / "charts/shelljob/files/alerts.yaml"
EARLIER, LATER = time_text(60), time_text(120)  # promtool's clock starts at 0
MISSED = {"incidents": [{"event": "Missed", "time": EARLIER}]}


def body(status, **metadata):
    """Returns a minimal object with this status."""
    return {
        "metadata": {"namespace": "ns", "name": "x", "creationTimestamp": time_text(0), **metadata},
        "status": status,
    }


def parent(mark, **status):
    """Returns a situation in which one parent of the kind that `mark` labels has this status."""
    return lambda metrics: metrics.register_parents(mark, lambda: [body(status)])


def holds(kind, status):
    """Returns a status with one condition."""
    return {"conditions": [{"type": kind, "status": status}]}


def job_ends(phase, reason, **status):
    """Returns a situation in which a job finishes with this phase and reason."""
    ended = JobStatus.model_validate({"phase": phase, "reason": reason, "finishTime": LATER, **status})
    return lambda metrics: [count("ns", JobStatus(), ended) for count in (metrics.count_stop, metrics.count_run)]


def job_is(**status):
    """Returns a situation in which a schedule's job has this status."""
    return lambda metrics: metrics.register_jobs(lambda: [body(status, annotations={names.SCHEDULE_LABEL: "nightly"})])


SITUATIONS = {
    "a new schedule": (parent(names.SCHEDULE_LABEL), None),
    "a new task": (parent(names.TASK_LABEL), None),
    "a new alert": (parent(names.ALERT_LABEL), None),
    "a schedule that has never succeeded": (parent(names.SCHEDULE_LABEL, failuresInARow=1), "ShellCronJobFailing"),
    "one that has missed its first run": (parent(names.SCHEDULE_LABEL, **MISSED), "ShellCronJobMissedRun"),
    "one that has succeeded since": (parent(names.SCHEDULE_LABEL, lastSuccessTime=LATER, **MISSED), None),
    "no recent success": (parent(names.SCHEDULE_LABEL, successOverdue=True), "ShellCronJobNoRecentSuccess"),
    "a dropped tick": (parent(names.SCHEDULE_LABEL, droppedTicks=1), "ShellCronJobDroppingTicks"),
    "a disabled schedule": (parent(names.SCHEDULE_LABEL, disabled="why"), "ShellCronJobNotReady"),
    "a failed task": (parent(names.TASK_LABEL, **holds("Stalled", "True")), "ShellTaskStalled"),
    "a task that was rolled back": (parent(names.TASK_LABEL, failuresInARow=1, **holds("Stalled", "False")), None),
    "a dead URL": (parent(names.ALERT_LABEL, **holds("Delivered", "False")), "ShellAlertNotDelivered"),
    "a success": (job_ends("Succeeded", "Completed"), None),
    "a skipped run": (job_ends("Succeeded", "Skipped"), None),
    "the first failure": (job_ends("Failed", "Timeout"), "ShellJobFailed"),
    "an unmet dependency": (job_ends("Cancelled", "DependencyNotMet"), "ShellJobDependencyNotMet"),
    "a failed end hook": (
        job_ends("Succeeded", "Completed", hooks={"endOfRun": {"result": "Failed"}}),
        "ShellJobEndHookFailed",
    ),
    "a late job": (job_is(phase="Pending", reason="WaitingForLock", lateTime=EARLIER), "ShellJobLate"),
    "one that has finished": (job_is(lateTime=EARLIER, finishTime=LATER), None),
    "a kind without its CRD": (
        lambda metrics: metrics.register_unserved(lambda: [("ShellTask", "")]),
        "ShellJobKindUnserved",
    ),
    "a backlog": (lambda metrics: metrics.register_backlog(lambda: 101), "ShellJobQueueBacklog"),
    "no leader": (lambda metrics: metrics.leader.set(0), "ShellJobNoLeader"),
}


def exported(*situations):
    """Returns the value of each series that a leading operator exports in these situations."""
    metrics = Metrics()
    metrics.leader.set(1)
    for situation in situations:
        situation(metrics)
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    return {
        f"{sample.name}{{{','.join(f'{key}={json.dumps(text)}' for key, text in sample.labels.items())}}}": sample.value
        for family in families
        for sample in family.samples
    }


def series(before, after, minutes=200):
    """Returns promtool's input series, which have the values `before` until the 30th minute and then the values
    `after`.
    """
    return [
        {"series": name, "values": f"{f'{before[name]:f}+0x29' if name in before else '_x30'} {value:f}+0x{minutes}"}
        for name, value in after.items()
    ]


def firing(minute, rule):
    """Returns a promtool check that exactly this rule fires at this minute, or no rule if it is None."""
    samples = [{"labels": f'{{alertname="{rule}"}}', "value": 1}] if rule else []
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}


@pytest.fixture
def promtool(tmp_path):
    """Returns a function that runs promtool's unit tests against the shipped rules, and asserts that they pass."""
    if not shutil.which("promtool"):
        unavailable("promtool is not installed: it is in Debian's package prometheus")

    def run(*tests):
        (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": list(tests)}))
        done = subprocess.run(["promtool", "test", "rules", tmp_path / "tests.yaml"], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.mark.parametrize(("situation", "rule"), SITUATIONS.values(), ids=SITUATIONS)
def test_each_situation_fires_its_rule_and_no_other(promtool, situation, rule):
    inputs = series(exported(parent(names.SCHEDULE_LABEL)), exported(situation))
    checks = [firing(29, None), firing(45 if rule == "ShellJobQueueBacklog" else 41, rule)]
    promtool({"interval": "1m", "input_series": inputs, "promql_expr_test": checks})


def test_each_rule_has_a_situation():
    shipped = {rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
    assert shipped == {rule for _, rule in SITUATIONS.values() if rule}


def test_a_later_failure_fires_too_and_then_ends(promtool):
    fails = job_ends("Failed", "Timeout")
    checks = [firing(29, None), firing(31, "ShellJobFailed"), firing(50, None)]
    inputs = series(exported(fails), exported(fails, fails))
    promtool({"interval": "1m", "input_series": inputs, "promql_expr_test": checks})


def test_the_manuals_rule_fires_for_a_backup_that_has_never_succeeded_but_not_at_once(promtool):
    (query,) = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL)
    new = exported(parent(names.SCHEDULE_LABEL))
    checks = [
        {"expr": f"count({query.replace('backup', 'x')})", "eval_time": time, "exp_samples": samples}
        for time, samples in (("25h", []), ("27h", [{"labels": "{}", "value": 1}]))
    ]
    promtool({"interval": "1m", "input_series": series(new, new, 27 * 60), "promql_expr_test": checks})


def test_the_dashboard_shows_a_schedule_that_has_never_succeeded(promtool):
    panels = json.loads(RULES.with_name("dashboard.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$namespace", ".*").replace("$__rate_interval", "5m")
        for panel in panels
        for target in panel["targets"]
    ]
    shown = ("shelljob_schedule_failures_in_a_row", "shelljob_schedule_created", "shelljob_queue_depth")
    checks = [
        {"expr": f"count({query})", "eval_time": "10m"}
        | {"exp_samples": [{"labels": "{}", "value": 1}] * any(name in query for name in shown)}
        for query in queries
    ]
    failed = exported(parent(names.SCHEDULE_LABEL, failuresInARow=1))
    promtool({"interval": "1m", "input_series": series(failed, failed), "promql_expr_test": checks})
