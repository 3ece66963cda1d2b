"""Strategies for all that a user can write. A value has the type that the API server demands, and nothing more."""

import json

from hypothesis import strategies as st

from shelljob_operator.api import names
from shelljob_sidecar.protocol.report import REPORT_PREFIX
from shelljob_sidecar.protocol.verdict import Reason


def one_of(*values):
    return st.sampled_from(values)


def some(most=3, **fields):
    """A few of those fields."""
    pairs = st.one_of([st.tuples(st.just(name), values) for name, values in fields.items()])
    return st.lists(pairs, max_size=most).map(dict)


def few(strategy):
    return st.lists(strategy, min_size=1, max_size=2)


# In a value, `<uid of NAME>` stands for the UID of that object.
NAMES = one_of("job", "schedule", "task", "alert", "bystander", "absent", "a" * 253)
UIDS = NAMES.map("<uid of {}>".format)
EDGES = (0, 1, -1, 75, 137, 256, 0.5, 1e-9, 1_800_000_030, 1e18, 10**400, float("nan"), float("inf"), True)
NUMBERS = one_of(*EDGES)
TIMES = one_of(
    "2027-01-15T08:00:30Z",
    "2027-01-15T08:00:30",
    "2027-01-15",
    "1970-01-01T00:00:00Z",
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59-23:59",
    "2499-01-01T00:00:00Z",
)
_WORDS = one_of("", "true", "0", "²", "9" * 5000, "Manual", "Backfill", "Schedule", "Change", "../x", "a\n", "\0")
_SCALARS = NUMBERS | _WORDS | st.sampled_from(Reason) | st.none() | st.just("\ud800")
_JSON = _SCALARS | st.lists(_SCALARS, max_size=5) | st.dictionaries(one_of("a", "a.b", "", "="), _SCALARS, max_size=2)
_CONTROLS = some(2, cause=st.sampled_from(Reason) | _JSON, grace=NUMBERS, heartbeat=NUMBERS, start_by=NUMBERS)
_TEXTS = _WORDS | NAMES | UIDS | TIMES | st.text(max_size=5) | _JSON.map(json.dumps) | st.just("[" * 50_000)
_LABEL_VALUES = one_of("", "true", "0", "Manual", "Backfill", "After", "Alert", "9" * 63, "a.1.2", "a..") | UIDS | NAMES
_OURS = sorted(
    {value for value in vars(names).values() if isinstance(value, str) and value.startswith("shelljob.dev/")}
)
_KEYS = one_of(*_OURS, "shelljob.dev/control")
# Those with a grammar get near misses too.
_ANNOTATIONS = st.one_of(
    st.dictionaries(_KEYS, _TEXTS | st.none(), min_size=1, max_size=4),
    st.fixed_dictionaries(
        {
            "shelljob.dev/control": _CONTROLS.map(json.dumps),
            names.DISABLE_ANNOTATION: st.builds("1,from={},until={}".format, TIMES | _WORDS, TIMES | _WORDS),
            names.RUN_NOW_ANNOTATION: st.builds("1,runType={}".format, NUMBERS),
            names.SCHEDULED_TIME_ANNOTATION: TIMES | _WORDS,
            names.INPUTS_ANNOTATION: _JSON.map(json.dumps),
        }
    ),
)
_OWNERS = st.fixed_dictionaries(
    {
        "apiVersion": one_of(names.API_VERSION, names.API_VERSION, "v1"),
        "kind": one_of("ShellJob", "ShellCronJob", "ShellTask", "ShellAlert", "Other"),
        "name": NAMES | one_of("../x", "A b\0"),
        "uid": UIDS,
    }
)
METADATA = st.one_of(
    st.fixed_dictionaries({"annotations": _ANNOTATIONS}),
    st.fixed_dictionaries({"labels": st.dictionaries(_KEYS, _LABEL_VALUES | st.none(), min_size=1, max_size=3)}),
    some(
        annotations=_ANNOTATIONS,
        finalizers=st.lists(one_of(*_OURS, "example.com/keep"), max_size=3, unique=True),
        ownerReferences=st.lists(_OWNERS, max_size=2),
    ),
)

_HOOK_RUNS = st.tuples(NUMBERS, NUMBERS | st.none(), one_of(None, "Succeeded", "NotRun", "Absent"), st.just(0))
_FACTS = some(
    2,
    started=st.booleans(),
    final=st.booleans(),
    own_code=NUMBERS,
    script_code=NUMBERS,
    script_start=NUMBERS,
    script_end=NUMBERS,
    interrupt=st.tuples(st.sampled_from(Reason), NUMBERS, NUMBERS, NUMBERS, st.booleans()) | _JSON,
    start_hook=_HOOK_RUNS,
    end_hook=_HOOK_RUNS | _JSON,
    callbacks=st.lists(one_of("trigger", "disable", "enable"), max_size=6) | _JSON,
    outputs=NUMBERS,
    outputs_lost=NUMBERS,
    failed_line=NUMBERS,
)


@st.composite
def _reports(draw):
    facts = {"version": draw(one_of(1, 2, 2)), "started": True, "reason": draw(st.sampled_from(Reason)), **draw(_FACTS)}
    lines = draw(st.lists(_WORDS | one_of("a=b", "a=\0", "a|b\tc"), max_size=5))
    return "\n".join([json.dumps(facts, separators=(",", ":")), *lines, ""])[:4096]


TERMINATION_MESSAGES = st.one_of(_reports(), _reports(), _TEXTS.map(lambda text: (REPORT_PREFIX + text)[:4096]))

_DURATIONS = one_of(0, 1, "1ms", "0.0001ms", "1s", "20s", "365d", "99999d", "999999999d", 2**63 - 1, -1, "soon")
_COUNTS = one_of(0, 1, 2, 10**6, 2**63 - 1, -1)
_CODES = st.lists(one_of(0, 1, 75, 255), max_size=2)
_LINES = one_of(
    "* * * * *",
    "1-59/2 * * * *",
    "@every 1s",
    "@every 1ns",
    "@every 9999999h",
    "0 0 29 2 *",
    "0 0 30 2 *",
    "*/0 * * * *",
    "",
)
_ZONES = one_of("UTC", "Australia/Lord_Howe", "__init__/x", "../x", "")
_CONTAINERS = few(
    st.fixed_dictionaries({"name": one_of("job", "x", "shelljob-runtime")}, optional={"restartPolicy": _WORDS})
)
_POD = some(
    metadata=some(
        labels=st.dictionaries(_KEYS, _LABEL_VALUES, max_size=3), annotations=st.dictionaries(_KEYS, _TEXTS, max_size=3)
    ),
    spec=some(
        containers=_CONTAINERS,
        initContainers=_CONTAINERS,
        volumes=few(one_of({"name": "a"}, {"name": "a", "secret": {}}, {"name": "a", "projected": {"sources": [{}]}})),
        imagePullSecrets=st.just([{}]),
        serviceAccountName=_WORDS,
    ),
)
CONTROLS = {
    "suspend": st.booleans(),
    "cancel": st.booleans(),
    "graceTimeout": _DURATIONS,
    "totalTimeout": _DURATIONS,
    "ttlAfterFinished": _DURATIONS,
}
JOB_SPECS = some(
    4,
    **CONTROLS,
    timeout=_DURATIONS,
    startTimeout=_DURATIONS,
    warnAfter=_DURATIONS,
    image=_WORDS,
    args=few(_WORDS),
    env=few(
        st.fixed_dictionaries({"name": _WORDS}, optional={"valueFrom": one_of({}, {"secretKeyRef": {"key": "a"}})})
    ),
    envFrom=few(one_of({}, {"secretRef": {}}, {"configMapRef": {}, "prefix": "a"})),
    files=st.dictionaries(one_of("a", "a/b", "../a", ""), _WORDS, max_size=2),
    filesFrom=few(st.fixed_dictionaries({"configMapRef": one_of({"name": "hooks"}, {"name": "absent"})})),
    pod=_POD,
    after=few(st.dictionaries(one_of("jobName", "taskName"), NAMES, min_size=1, max_size=1)),
    blackouts=few(
        st.fixed_dictionaries({"schedule": _LINES, "duration": one_of("1ms", "59s", "2m", "365d"), "timeZone": _ZONES})
    ),
    locks=few(st.fixed_dictionaries({"name": one_of("a", "b")}, optional={"limit": _COUNTS})),
    successExitCodes=_CODES,
    interrupt=some(operatorTimeout=_DURATIONS, programs=st.just({"": "None"})),
    retry=some(
        limit=_COUNTS,
        reclaims=_COUNTS,
        delay=_DURATIONS,
        maxDelay=_DURATIONS,
        factor=one_of(1, 100, 1e308),
        transientExitCodes=_CODES,
    ),
    hooks=some(configMap=NAMES, timeout=_DURATIONS, source=_WORDS),
    runType=_COUNTS,
    fromALaterRelease=st.just(1),
)
_PARENTS = {"suspend": st.booleans(), "successfulJobsHistoryLimit": _COUNTS, "failedJobsHistoryLimit": _COUNTS}
_CLOCKS = st.one_of(
    st.fixed_dictionaries({"schedule": _LINES}),
    st.fixed_dictionaries({"delayAfterRun": _DURATIONS}),
    st.fixed_dictionaries({"runAfter": st.fixed_dictionaries({"cronJobName": NAMES})}),
)
SCHEDULE_SPECS = st.builds(
    dict.__or__,
    _CLOCKS,
    some(
        timeZone=_ZONES,
        runAtStartup=one_of("OnCreate", "OnOperatorStart"),
        concurrencyPolicy=one_of("Allow", "Replace", "Queue"),
        startingDeadline=_DURATIONS,
        jitter=_DURATIONS,
        disableAfterFailures=_COUNTS,
        **_PARENTS,
    ),
)
TASK_SPECS = some(runPolicy=st.just("OnEveryChange"), **_PARENTS)
ALERT_SPECS = some(
    minInterval=_DURATIONS,
    logLines=_COUNTS,
    events=st.just(["Failed", "Succeeded", "Missed"]),
    selector=one_of({"matchLabels": {"a": ""}}, {"matchExpressions": [{"key": "a", "operator": "In"}]}),
)
