"""No Secret's value gets into a tail, however it is written and wherever the tail is cut."""

import json
import os
import random
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelljob_operator.api.job_spec import JobSpec
from shelljob_operator.kube import pod_secrets
from shelljob_sidecar.output.masking import Masker
from shelljob_sidecar.output.secret_values import SecretValues
from shelljob_sidecar.output.tail import Line, Source, Tail, fit
from shelljob_sidecar.protocol.report import TAIL_BYTES

# Values are in capitals, and nothing else is.
LINES = st.builds(lambda part, times: part * times, st.text("ABCDEFG", min_size=8, max_size=40), st.integers(1, 300))
VALUES = st.lists(LINES, min_size=1, max_size=3).map("\n".join)
NAMES = st.sampled_from(["PASSWORD", "SETTINGS"])
FILLER = st.builds(lambda part, times: part * times, st.text("ab \n", max_size=9), st.integers(0, 1200))
PEM = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----"


def masker_of(values, script=b"", paths=None):
    variables = {f"SHELLJOB_SECRET_0--{name}": value for name, value in values.items()}
    return Masker(SecretValues(variables, paths or {}), [script])


def tail_of(*writes, values=None, **options):
    """Returns the log tail of these writes. A write in a tuple goes to standard error, and any other to output."""
    tail = Tail(masker_of(values or {}, **options))
    for position, write in enumerate(writes):
        tail.add_output(Source(position, isinstance(write, tuple)), write[0] if isinstance(write, tuple) else write)
    return fit(tail.lines(), TAIL_BYTES)


@given(NAMES, VALUES, st.lists(FILLER, min_size=2, max_size=4), st.lists(st.floats(0, 1), max_size=5))
def test_no_part_of_a_value_shows(name, value, fillers, cuts):
    data = value.join(fillers).encode()
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    writes = [write for start, end in pairwise(edges) for write in (data[start:end], (b"x\n",))]
    assert not re.search("[A-G]{4}", tail_of(*writes, values={name: value}))


@given(NAMES, st.text("ABCDEFG", min_size=8, max_size=200), st.integers(4, 200))
def test_a_value_that_is_half_written_shows_three_letters_at_most(name, value, size):
    assert sum(map(str.isupper, tail_of(b"key: " + value[:size].encode(), values={name: value}))) <= 3


@pytest.mark.parametrize(
    ("name", "value", "output", "shown"),
    [
        ("PASSWORD", "hunter2\n", "a hunter2 b", "a *** b"),
        ("PASSWORD", "hunter2", "hun\x1b[01;31m\x1b[Kter\x1b[m2", "***"),
        ("PASSWORD", "hunter2", "h\x1b(Bun\x1b[38:5:1mte\x1b]8;;http://a\x1b\\r\x1b[m\x0f2", "***"),
        ("PASSWORD", "app", "user app, application", "user ***, application"),
        ("PASSWORD", "", "nothing", "nothing"),
        ("PASSWORD", "pässword", "pässword", "***"),
        ("PASSWORD", "FakeWalrus77", "password 'FakeWalru...", "password '***..."),
        ("PASSWORD", "Fake'Walrus77", "+ env 'P=Fake'\\''Walrus77' false", "+ env 'P=***' false"),
        ("PASSWORD", "Fake/Walrus+77=", "app:Fake%2FWalrus%2B77%3D@db", "app:***@db"),
        ("PASSWORD", "FakeWalrus77", "Basic YXBwOkZha2VXYWxydXM3Nw==", "Basic YXBwOk***w=="),
        ("db-password--DB", "FakeWalrus77", "akeWalrus", "***"),
        ("URL", "postgresql://app:Fake%zzWalrus77@db/shop", 'token: "Fake%zzWalrus77"', 'token: "***"'),
        ("URL", "postgresql://app:F@keWalrus77@db.internal/shop", '"keWalrus77@db.internal"', '"***@db.internal"'),
        ("URL", "https://hooks.example.com/services/0123456789abcdef", "/services/0123456789", "/services/***"),
        (
            "URL",
            "https://h/a?sig=0123456789abcdef&mode=verify-full&to=a@b",
            "0123456789 verify-full",
            "*** verify-full",
        ),
        ("URL", "https://0123456789abcdef@example.com/a", "0123456789@example.com", "***@example.com"),
        ("TOKEN_URL", "https://login.example.com/token", "https://db.internal", "https://db.internal"),
        ("DSN", "host=db password=FakeWalrus77 dbname=production", "FakeWalrus77 production", "*** production"),
        ("DSN", "Server=db;Pwd=FakeWalrus77;Database=production", "FakeWalrus77 production", "*** production"),
        ("CONFIG", '{"user": "reporter", "tokens": ["FakeWalrus77"]}', "reporter FakeWalrus77", "reporter ***"),
        ("CONFIG", "use_token: true\npassword: Fake Walrus77\n", "true: Fake Walrus77", "true: ***"),
        (".netrc", "machine example.com login me password FakeWalrus77", "example.com FakeWalrus77", "example.com ***"),
        ("IDENTITY", PEM, "bad PRIVATE KEY near BgkqhkiG9w0B", "bad PRIVATE KEY near ***"),
        ("ACCOUNT", json.dumps({"pem": PEM}), "bad PRIVATE KEY near BgkqhkiG9w0B", "bad PRIVATE KEY near ***"),
        ("BUCKET", "nightly-backups", "nightly-backups, nightly-back", "***, nightly-back"),
        ("RETRIES", "1", "15432 rows; 1 failed", "15432 rows; 1 failed"),
        ("PGUSER", "postgres", "/var/lib/postgresql", "/var/lib/postgresql"),
        ("host--DB", "db.example.com", "db.example.com", "db.example.com"),
        ("X", "x" * 9, "10%\r50%\r100%\r\n\x00\udcff\ta", "100%\n\\x00\ufffd      a"),
    ],
)
def test_what_a_tail_shows(name, value, output, shown):
    assert tail_of(os.fsencode(f"{output}\n"), values={name: value}) == shown


def test_a_mask_never_gives_a_value_away_beside_the_script():
    script, output = b"ls /var/lib/postgresql/x; psql -U postgres", b"ls: '/var/lib/postgresql/x'\npostgres\n"
    assert tail_of(output, values={"PGPASSWORD": "postgres"}, script=script) == "ls: '/var/lib/postgresql/x'\n***"


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ("https://backup:FakeWalrus77@store/dump", "https://backup:***@store/dump"),
        ("https://backup:Fake%2FWalrus@store/dump", "https://backup:***@store/dump"),
        ("FakeWalrus, hunter2 in nightly-backups \x1b[m", "FakeWalrus, hunter2 in nightly-backups \x1b[m"),
    ],
)
def test_in_an_output_only_a_whole_credential_is_masked(value, kept):
    values = {"TOKEN": "FakeWalrus77", "PWD": "Fake/Walrus", "PASS": "hunter2", "BUCKET": "nightly-backups"}
    assert masker_of(values).mask_output(value) == kept


def test_past_the_limit_of_the_search_the_longest_credentials_are_masked_whole():
    long = {f"KEY_{n}": random.Random(n).randbytes(500).hex() for n in range(30)}
    output = f"akeWalrus\n{long['KEY_0']}\n{long['KEY_29']}\n".encode()
    assert tail_of(output, values=long | {"PASS": "FakeWalrus77"}) == "***\n***\n***"


@pytest.mark.parametrize(
    "unit",
    ["key", "key=", 'key:"', "key:[", 'key:[\\"', "key:[ ", '"\\', "://a:b@", "PRIVATE KEY-----", "a:1:b:", "key='"],
)
def test_no_secret_makes_the_search_run_away(unit, tmp_path):
    """Relies on the time limit of the test: a search that is quadratic in 1 MiB takes hours."""
    (tmp_path / "secret.json").write_text(unit * ((1 << 20) // len(unit)))
    assert tail_of(b"no such file\n", paths={str(tmp_path): ""}) == "no such file"


def test_a_mount_that_is_a_whole_file_store_is_read_only_in_part(tmp_path):
    for number in range(2100):
        (tmp_path / str(number)).write_bytes(bytes(4096))
    values = list(SecretValues({}, {str(tmp_path): ""}).take_new())
    assert (len(values), sum(len(secret.value) for secret in values)) == (2000, 4 << 20)


def test_a_long_line_keeps_both_ends():
    tail = tail_of(b"first\nERROR: ", *[b"x" * 65536] * 20, b"the end\n")
    assert tail == f"first\nERROR: {'x' * 310} ... {'x' * 310}the end"


def test_blank_lines_take_no_place():
    assert tail_of(b"error\n" + b"\n  \r\n\x1b[0m\n" * 100, *[b"\n"] * 100) == "error"


@given(st.lists(st.tuples(st.integers(1, 3000), st.booleans()), min_size=1, max_size=60), st.integers(300, 2000))
def test_the_last_five_errors_and_the_last_line_always_fit(sizes, room):
    lines = [Line(f"<{index}>".ljust(size, "é"), is_error) for index, (size, is_error) in enumerate(sizes)]
    tail = fit(lines, room)
    shown = [int(index) for index in re.findall(r"<(\d+)>", tail)]
    assert {*[index for index, line in enumerate(lines) if line.is_error][-5:], len(lines) - 1} <= set(shown)
    assert (len(tail.encode()) <= min(room, TAIL_BYTES), len(shown) <= 20, shown) == (True, True, sorted(shown))


@pytest.mark.parametrize(
    ("given", "is_secret"),
    [
        ({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]}, True),
        ({"env": [{"name": "A", "valueFrom": {"fileKeyRef": {"volumeName": "v", "path": "p", "key": "k"}}}]}, True),
        ({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}]}, False),
        ({"envFrom": [{"secretRef": {"name": "s"}}]}, True),
        ({"volume": {"csi": {"driver": "csi.cert-manager.io"}}}, True),
        ({"volume": {"csi": {"driver": "gcsfuse.csi.storage.gke.io"}}}, False),
        ({"volume": {"projected": {"sources": [{"podCertificate": {"signerName": "a"}}]}}}, True),
        ({"volume": {"emptyDir": {}}}, False),
    ],
)
def test_what_is_secret_for_an_init_container_is_secret_for_the_script(given, is_secret):
    pod = {"volumes": [{"name": "v", **given.pop("volume", {})}]}
    container = given | {"volumeMounts": [{"name": "v", "mountPath": "/in"}]}
    spec = JobSpec.model_validate({"script": "", **container, "pod": {"spec": pod}})
    is_masked = bool(
        pod_secrets.env_copies(spec) or pod_secrets.env_from_copies(spec) or "/in" in pod_secrets.secret_paths(spec)
    )
    assert (pod_secrets.can_read_secret(container, pod), is_masked) == (is_secret, is_secret)


@pytest.mark.parametrize(
    ("volume", "mount", "paths"),
    [
        ({"secret": {"secretName": "s"}}, {}, ["/in"]),
        ({"csi": {"driver": "secrets-store.csi.k8s.io"}}, {}, ["/in"]),
        ({"configMap": {"name": "c"}}, {"subPath": "a"}, []),
        ({"projected": {"sources": [{"configMap": {"name": "c"}}, {"secret": {"name": "s"}}]}}, {}, ["/in"]),
        ({"projected": {"sources": [{"secret": {"name": "s", "items": [{"key": "k", "path": "a"}]}}]}}, {}, ["/in/a"]),
        ({"projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}, {}, ["/in/t"]),
        ({"projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}, {"subPath": "t"}, ["/in"]),
    ],
)
def test_which_mounted_files_are_secret(volume, mount, paths):
    mounts, volumes = [{"name": "v", "mountPath": "/in/", **mount}], [{"name": "v", **volume}]
    spec = JobSpec.model_validate({"script": "", "volumeMounts": mounts, "pod": {"spec": {"volumes": volumes}}})
    assert list(pod_secrets.secret_paths(spec)) == ["/var/run/secrets", *paths]
