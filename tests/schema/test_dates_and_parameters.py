"""The API server and the models both refuse bad holidays, parameters and requests, and name the cause."""

import pytest

from tests.schema.server import path_of
from tests.schema.verdicts import model_refusal
from tests.support import manifest

FROM = {"configMapKeyRef": {"name": "holidays", "key": "de"}}


def schedule(**spec):
    return manifest(kind="ShellCronJob", jobTemplate={"spec": {"script": "true"}}, **spec)


def with_holidays(**holidays):
    return schedule(schedule="@daily", holidays=holidays)


def with_parameter(name="DAY", **fields):
    return schedule(parameters=[{"name": name, **fields}])


def request(**spec):
    return manifest(kind="ShellRequest", cronJobName="report", **spec)


BAD = [
    (with_holidays(dates=["01/02/2027"]), "01/02/2027"),
    (with_holidays(dates=["2027-02-30"]), "2027-02-30"),
    (with_holidays(), "either dates or datesFrom"),
    (with_holidays(dates=[], datesFrom=FROM), "either dates or datesFrom"),
    (with_holidays(dates=[], policy="Nearest"), "Previous"),
    (schedule(holidays={"dates": []}), "need a cron line"),
    (schedule(schedule="@every 1h", holidays={"dates": []}), "other than @every"),
    *(
        (with_parameter(name), "steers a shell")
        for name in ("PATH", "IFS", "ENV", "BASH_ENV", "LD_AUDIT", "SHELLJOB_X")
    ),
    (with_parameter("my-day"), "my-day"),
    (with_parameter(pattern="(a"), "RE2"),
    (with_parameter(pattern=r"(a)\1"), "RE2"),
    (with_parameter(pattern="a|b", default="ab"), "does not match"),
    (with_parameter(enum=["eu"], default="us"), "default"),
    (with_parameter(type="date", default="2027-02-30"), "default"),
    (with_parameter(type="integer", default="010"), "default"),
    (with_parameter(type="boolean", default="yes"), "default"),
    (schedule(parameters=[{"name": "A"}, {"name": "A"}]), "same name"),
    (schedule(parameters=[{"name": "A"}], selfService=True), "needs enum or pattern"),
    (schedule(parameters=[{"name": "A"}], schedule="@daily"), "needs a default"),
    (schedule(parameters=[{"name": "A"}], runAtStartup="OnCreate"), "needs a default"),
    (request(parameters={"A" * 64: ""}), "at most 63"),
    (request(parameters={"A": "x" * 1025}), "1024"),
    (request(requestedBy="ana\x1b[2J"), "requestedBy"),
    (request(script="id"), "script"),
]
AT_THE_LIMITS = [
    {"name": f"P{number:062}", "pattern": "x*" * 100, "default": "x" * 1024, "enum": ["x" * 1024] * 2}
    for number in range(20)
]
GOOD = [
    with_holidays(dates=["2028-02-29"] * 1000),
    with_holidays(datesFrom=FROM, policy="Next"),
    *(with_parameter(name) for name in ("OUTPUT_PATH", "ENVIRONMENT", "day")),
    with_parameter(type="date", default=""),
    with_parameter(type="date", default="1970-01-01"),
    with_parameter(type="integer", default="-1", enum=["-1", "2"]),
    schedule(schedule="@daily", selfService=True, parameters=AT_THE_LIMITS),
    request(parameters={"DAY": "2027-03-01"}, scheduledTime="2027-01-01T00:00:00+01:00", requestedBy="Ana Ö"),
]


@pytest.mark.parametrize(("body", "said"), BAD, ids=[said for _, said in BAD])
def test_both_name_the_cause(server, body, said):
    assert said in (server.refusal(body) or "accepted")
    assert said in (model_refusal(body) or "accepted")


@pytest.mark.parametrize("body", GOOD)
def test_both_accept(server, body):
    assert (server.refusal(body), model_refusal(body)) == (None, None)


def test_a_request_cannot_change(server):
    path = path_of(body := request())
    server.must("POST", path, body)
    _, answer = server.send("PATCH", f"{path}/job", {"spec": {"requestedBy": "bob@example.com"}})
    assert "a request cannot change" in answer["message"]
