"""Tests that the API server, by its CRDs, and the pydantic models accept and refuse the same specs.

Two sides that both refused everything would agree too. So each case in the table states its verdict, and the random
specs must be accepted and refused in fair shares. Kubernetes' own types, such as `env`, are left out, because only the
API server checks them.
"""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelljob_operator.core.ticks import BadSchedule, ticks_of
from tests.cron_lines import lines
from tests.schema.verdicts import SPECS, model_refusal
from tests.support import manifest


def one_of(*values):
    return st.sampled_from(values)


def either(*strategies):
    """Returns a strategy that draws from each of the strategies equally often, however many branches each has."""
    return st.sampled_from(strategies).flatmap(lambda strategy: strategy)


def some_fields(most=2, **fields):
    """Returns a strategy for dicts with up to `most` of the fields, each drawn from its own strategy.

    Few fields are set at once, so that one bad value does not hide the verdict on the others.
    """
    names = st.lists(st.sampled_from(list(fields)), min_size=1, max_size=most, unique=True)
    return names.flatmap(lambda chosen: st.fixed_dictionaries({name: fields[name] for name in chosen}))


def with_defaults(defaults, strategy):
    """Returns a strategy for the dicts that `strategy` draws, each laid over the `defaults`."""
    return strategy.map(lambda drawn: defaults | drawn)


def short_lists(strategy):
    """Returns a strategy for lists of up to two values from `strategy`."""
    return st.lists(strategy, max_size=2)


# Values of every JSON type, most of which are wrong for any one field.
ODD_VALUES = one_of(None, "", "1", "true", True, 0, -1, 0.5, [], [None], {}, {"x": 1})
AMOUNTS = one_of(
    "0", "00", "1", "0.5", "0.001", "0.0009", "1.25", "24", "365", "366", "8760", "8761", "99999", "1.", "1e3"
)
PARTS = st.builds("{}{}".format, AMOUNTS, one_of("ms", "s", "m", "h", "d"))
DURATIONS = either(
    PARTS,
    st.lists(PARTS, min_size=2, max_size=3).map("".join),
    AMOUNTS | one_of(0, 1, 31536000, 31536001, 99999999, 100000000, "5s\n", " 5s", "1w", "1h30", "\u0663s", "1s" * 41),
    ODD_VALUES,
)
COUNTS = one_of(0, 1, 20, 21, 100, 101, 255, 256, 10**6, 10**6 + 1) | ODD_VALUES
FLAGS = st.booleans() | ODD_VALUES
NAMES = either(one_of("a", "b"), one_of("a.b-c", "A", "a_b", "a-", "a\n", "a" * 253, "a" * 254), ODD_VALUES)
TEXTS = st.text(max_size=3) | ODD_VALUES
MAPS = st.dictionaries(one_of("a", "a/b", ""), TEXTS, max_size=2)
RESULTS = one_of("Succeeded", "Failed", "Any", "failed", None)
PATHS = st.lists(
    either(one_of("a", "b"), one_of("a", "..a", "a b", "\xe9" * 100, "", ".", "..", "a\n", "c/" * 6 + "c")),
    min_size=1,
    max_size=3,
).map("/".join)
ZONES = one_of(
    "UTC", "Europe/Berlin", "Etc/GMT+5", "America/Indiana/Knox", "utc", "Local", "Asia", "UTC\n", "../UTC", ""
)
EVERY = st.lists(PARTS, max_size=2).map(lambda parts: "@every " + "".join(parts))
SPECIAL_LINES = one_of("@hourly", " @daily\n", "@weekly", "@DAILY", "@every", "* * * * *", "0 0 30 2 *", "0\v0 * * *")
LINES = either(lines(), lines(), SPECIAL_LINES, EVERY)
BLACKOUTS = st.fixed_dictionaries({"schedule": LINES, "duration": PARTS | DURATIONS}, optional={"timeZone": ZONES})
REFERENCES = with_defaults({"name": "a", "key": "a"}, some_fields(name=NAMES, key=NAMES))
JOBS = with_defaults(
    {"script": "true"},
    some_fields(
        script=TEXTS,
        scriptFrom=some_fields(configMapKeyRef=REFERENCES),
        command=short_lists(TEXTS),
        args=short_lists(TEXTS),
        files=st.dictionaries(PATHS, st.just("") | st.none(), max_size=3),
        filesFrom=short_lists(
            with_defaults(
                {"configMapRef": {"name": "a"}},
                some_fields(path=PATHS | ODD_VALUES, configMapRef=some_fields(name=NAMES)),
            )
        ),
        after=short_lists(
            some_fields(3, jobName=NAMES, taskName=NAMES, cronJobName=NAMES, within=DURATIONS, result=RESULTS)
            | with_defaults({"cronJobName": "a", "within": "1h"}, some_fields(within=DURATIONS, result=RESULTS))
        ),
        requiredInputs=short_lists(NAMES),
        blackouts=short_lists(BLACKOUTS),
        locks=short_lists(with_defaults({"name": "a"}, some_fields(name=NAMES, limit=COUNTS))),
        pod=some_fields(metadata=some_fields(labels=MAPS, annotations=MAPS)),
        successExitCodes=short_lists(COUNTS),
        runType=COUNTS,
        interrupt=some_fields(
            signal=one_of("INT", "SIGHUP", "KILL", "None", 2),
            target=one_of("Tree", "Shell", "tree"),
            programs=st.dictionaries(one_of("psql", "a b"), one_of("INT", "None", "KILL", None)),
            handler=TEXTS,
            operatorTimeout=DURATIONS,
        ),
        retry=some_fields(
            limit=COUNTS, factor=COUNTS, delay=DURATIONS, maxDelay=DURATIONS, fatalExitCodes=short_lists(COUNTS)
        ),
        hooks=some_fields(configMap=NAMES, source=NAMES, timeout=DURATIONS, startOnManual=FLAGS),
        **dict.fromkeys(
            ("image", "imagePullPolicy", "workingDir", "unknown"), TEXTS.filter(lambda value: value is not None)
        ),
        **dict.fromkeys(("suspend", "cancel", "keepLogTail"), FLAGS),
        **dict.fromkeys(
            ("graceTimeout", "timeout", "totalTimeout", "startTimeout", "warnAfter", "ttlAfterFinished"), DURATIONS
        ),
    ),
)
TEMPLATE = {"jobTemplate": {"spec": {"script": "true"}}}
PARENTS = {
    "jobTemplate": some_fields(spec=JOBS, metadata=some_fields(labels=MAPS)),
    "suspend": FLAGS,
    "failedJobsHistoryLimit": COUNTS,
}
SCHEDULES = with_defaults(
    TEMPLATE,
    some_fields(
        schedule=LINES,
        timeZone=ZONES,
        runAfter=some_fields(cronJobName=NAMES, result=RESULTS),
        concurrencyPolicy=one_of("Queue", "Never"),
        **dict.fromkeys(("delayAfterRun", "startingDeadline", "jitter", "expectSuccessEvery"), DURATIONS),
        **PARENTS,
    ),
)
TASKS = with_defaults(TEMPLATE, some_fields(runPolicy=one_of("OnEveryChange", "Always", None), **PARENTS))
REQUIREMENTS = with_defaults(
    {"key": "a", "operator": "Exists"}, some_fields(key=NAMES, operator=one_of("In", "Is"), values=short_lists(TEXTS))
)
URLS_FROM = {"urlsFrom": {"secretKeyRef": {"name": "a", "key": "a"}}}
ALERTS = with_defaults(
    URLS_FROM,
    some_fields(
        urlsFrom=st.none() | some_fields(secretKeyRef=REFERENCES),
        jobTemplate=some_fields(spec=JOBS | JOBS.map(lambda spec: spec | {"script": None})),
        selector=some_fields(matchLabels=MAPS, matchExpressions=short_lists(REQUIREMENTS)),
        events=short_lists(one_of("Failed", "Succeeded", "Done")),
        logLines=COUNTS,
        minInterval=DURATIONS,
    ),
)


def job(**fields):
    """Returns the kind and spec of a minimal ShellJob with these fields added."""
    return "ShellJob", {"script": "true"} | fields


def schedule(**fields):
    """Returns the kind and spec of a minimal ShellCronJob with these fields added."""
    return "ShellCronJob", TEMPLATE | fields


def task(**fields):
    """Returns the kind and spec of a minimal ShellTask with these fields added."""
    return "ShellTask", TEMPLATE | fields


def alert(**fields):
    """Returns the kind and spec of a minimal ShellAlert with these fields added."""
    return "ShellAlert", URLS_FROM | fields


def job_with_blackout(line, duration):
    return job(blackouts=[{"schedule": line, "duration": duration}])


def task_with_mount(volume_name):
    """Returns a ShellTask whose job mounts the volume `data`, and whose pod has a volume called `volume_name`."""
    mounts = [{"name": "data", "mountPath": "/data"}]
    pod = {"spec": {"volumes": [{"name": volume_name}]}}
    return task(jobTemplate={"spec": {"script": "true", "volumeMounts": mounts, "pod": pod}})


def alert_with_requirement(**requirement):
    return alert(selector={"matchExpressions": [{"key": "team", **requirement}]})


# For each rule: a spec that just keeps it and must be accepted, and a spec that just breaks it and must be refused.
BOUNDARIES = {
    "a job has something to run": (job(), job(script=None)),
    "a job has only one thing to run": (job(script=None, command=["true"]), job(command=["true"])),
    "a command begins with a program": (job(script=None, command=["a", ""]), job(script=None, command=["", "a"])),
    "no field is unknown": (job(suspend=True), job(suspended=True)),
    "a flag is a boolean": (job(cancel=True), job(cancel="true")),
    "a script's size is in bytes": (job(script="\xe9" * 65536), job(script="\xe9" * 65536 + "x")),
    "all texts share one limit": (job(files={"a": "x" * 262140}), job(files={"a": "x" * 262141})),
    "an exit code is a byte": (job(successExitCodes=[255]), job(successExitCodes=[256])),
    "a duration has known units": (job(timeout="1d12h"), job(timeout="1w")),
    "a duration may be whole seconds": (job(timeout=90), job(timeout=0.5)),
    "a timeout is at least 1ms": (job(timeout="1ms"), job(timeout="0.9ms")),
    "a grace period is at most a year": (job(graceTimeout="365d"), job(graceTimeout="365d1s")),
    "a file stays in the script's folder": (job(files={"..a": ""}), job(files={"../a": ""})),
    "a path has at most 8 levels": (job(files={"d/" * 7 + "a": ""}), job(files={"d/" * 8 + "a": ""})),
    "a file is not also a folder": (job(files={"a/b": "", "ab": ""}), job(files={"a/b": "", "a": ""})),
    "a dependency is a job or a task": (job(after=[{"jobName": "a"}]), job(after=[{"jobName": "a", "taskName": "a"}])),
    "only a job may be awaited to fail": (
        job(after=[{"jobName": "a", "result": "Failed"}]),
        job(after=[{"taskName": "a", "result": "Failed"}]),
    ),
    "a lock is named once": (job(locks=[{"name": "a"}, {"name": "b"}]), job(locks=[{"name": "a"}, {"name": "a"}])),
    "a blackout closes": (job_with_blackout("@daily", "23h59m"), job_with_blackout("@daily", "1d")),
    "a blackout's duration has a unit": (job_with_blackout("@daily", "60s"), job_with_blackout("@daily", "60")),
    "a schedule has one timing": (schedule(delayAfterRun="1h"), schedule(delayAfterRun="1h", schedule="@daily")),
    "a cron line has five fields": (schedule(schedule="* * * * *"), schedule(schedule="* * * * * *")),
    "a cron value is in range": (schedule(schedule="59 23 31 12 7"), schedule(schedule="59 24 31 12 7")),
    "a cron range runs forwards": (schedule(schedule="0 2-22 * * *"), schedule(schedule="0 22-2 * * *")),
    "a cron date exists": (schedule(schedule="0 0 29 2 *"), schedule(schedule="0 0 30 2 *")),
    "an interval is at least 1s": (schedule(schedule="@every 1s"), schedule(schedule="@every 999ms")),
    "a time zone exists": (schedule(timeZone="Europe/Berlin"), schedule(timeZone="Europe/Atlantis")),
    "a run policy is known": (task(runPolicy="OnEveryChange"), task(runPolicy="Always")),
    "a template's mount has its volume": (task_with_mount("data"), task_with_mount("other")),
    "an alert has a way to deliver": (alert(), alert(urlsFrom=None)),
    "an alert has only one way to deliver": (alert(urlsFrom=None, **TEMPLATE), alert(**TEMPLATE)),
    "an alert sends at most 20 log lines": (alert(logLines=20), alert(logLines=21)),
    "a selector's In has values": (
        alert_with_requirement(operator="In", values=["a"]),
        alert_with_requirement(operator="In"),
    ),
}
# The least share of random specs that must be accepted, and likewise refused. The real shares are about 0.3 or more,
# so other random draws pass too.
LEAST_SHARE = 0.1


def agreed_refusal(server, kind, spec):
    """Returns the message with which the API server refuses the spec, or None. Asserts that the models agree."""
    body = manifest(kind=kind) | {"spec": spec}
    by_server, by_model = server.refusal(body), model_refusal(body)
    assert (by_server is None) == (by_model is None), by_server or by_model
    if by_server is None:
        SPECS[kind].from_stored(spec)  # the operator must be able to read what the API server has accepted
    return by_server


def accepted_random_specs(server, kind, specs, count):
    """Draws `count` specs, asserts that both sides agree on each, and returns the accepted specs.

    It also asserts that a fair share was accepted and a fair share refused, as otherwise agreement shows little.
    """
    accepted, refused = [], []

    @settings(max_examples=count)
    @given(specs)
    def compare(spec):
        (refused if agreed_refusal(server, kind, spec) else accepted).append(spec)

    compare()
    total = len(accepted) + len(refused)
    assert len(accepted) >= LEAST_SHARE * total, f"both sides accept only {len(accepted)} of {total} specs"
    assert len(refused) >= LEAST_SHARE * total, f"both sides refuse only {len(refused)} of {total} specs"
    return accepted


@pytest.mark.parametrize("rule", BOUNDARIES)
def test_both_accept_a_spec_that_keeps_a_rule_and_refuse_one_that_breaks_it(server, rule):
    valid, invalid = BOUNDARIES[rule]
    assert agreed_refusal(server, *valid) is None
    assert agreed_refusal(server, *invalid) is not None


@pytest.mark.parametrize(
    ("kind", "specs", "count"),
    [("ShellJob", JOBS, 400), ("ShellCronJob", SCHEDULES, 100), ("ShellTask", TASKS, 100), ("ShellAlert", ALERTS, 100)],
    ids=["job", "schedule", "task", "alert"],
)
def test_both_agree_on_random_specs(server, kind, specs, count):
    accepted_random_specs(server, kind, specs, count)


def test_the_operator_can_read_every_accepted_cron_line(server):
    specs = LINES.map(lambda line: TEMPLATE | {"schedule": line})
    for spec in accepted_random_specs(server, "ShellCronJob", specs, 200):
        problem = problem_with_line(spec["schedule"])
        # CEL cannot find every line that never fires, so the operator may still report that.
        assert problem is None or "never fires" in problem


def problem_with_line(line):
    """Returns why the operator cannot work out the ticks of a cron line, or None if it can."""
    try:
        ticks_of(line, "UTC")
    except BadSchedule as error:
        return str(error)
    return None
