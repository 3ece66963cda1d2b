"""Generated secrets, printed by real programs. GENERATED_SECRETS=1000 runs that many in place of a quick share."""

import base64
import json
import os
import random
import shlex
import sys
from urllib.parse import quote

import pytest

from tests.local import databases

SEEDS = range(int(os.environ.get("GENERATED_SECRETS", 40)))
LETTERS = "GHJKMQVWXYZ"  # no escape is written with these, so they can be counted in any form of a password
MARKS = "@:/?#%&+=$'\"\\` !*;,{}<>ä€🐚"
PLAIN = {"PGHOST": "db.example.internal", "PGUSER": "postgres", "PGDATABASE": "production", "RETRIES": "1", "TLS": "on"}
PYTHON = f"{sys.executable} -ISc"

# Each has the password in $P, and a URL with the password in it, unescaped, in $URL.
PRINTERS = [
    'pg_dump "$URL"',
    'psql "$URL"',
    """{psql} -c "create role if not exists reporter login password '${{P//\\'/\\'\\'}}'" """,
    """{psql} -v "p=$P" <<< "select :'p'::int" """,
    'curl -sv --unix-socket {socket} -u "app:$P" http://test/',
    'curl -sv --unix-socket {socket} -G --data-urlencode "p=$P" http://test/',
    'curl -sv --unix-socket {socket} -H "X-Key: $P" http://test/',
    "jq -nc '{{p: env.P}}'; jq -nac '[env.P]'; jq -nr 'env.P | @uri, @sh, @csv?, @base64'",
    "jq -n 'env.P | tonumber'",
    'set -x; env X="$P" true "$(jq -nc "{{p: env.P}}")"; set +x',
    'printf "%q\\n" "$P"; LC_ALL=C printf "%q\\n" "$P"; declare -p P',
    'echo "$P" | GREP_COLORS="mt=1;31" grep --color=always "[GHJ]"',
    'printf "a$$:%s" "$P" | base64 -w 0; echo',
    f"{PYTHON} 'import os; int(os.environ[\"P\"])'",
    f"{PYTHON} 'import json, sys; print(json.dumps(sys.argv[1]), sys.argv[1].encode())' \"$P\"",
    f"{PYTHON} 'import sys, urllib.parse as url; print(url.urlencode([tuple(sys.argv)]))' \"$P\"",
]
# None of these knows a credential.
ERRORS = [
    "ls /var/lib/postgresql/production/dump-1.sql",
    "echo copied 15432 rows from db.example.internal as postgres, 1 failed, on production >&2",
    "psql -h /no/such -U postgres production",
    """{psql} -c 'select * from "password reset"'""",
    "curl -sS --unix-socket /no/such https://db.example.internal/",
    'jq . <<< \'{{"user": "postgres", "password": }}\'',
    f"{PYTHON} 'open(\"/run/keys/private key.pem\")'",
]


@pytest.fixture(scope="module")
def servers():
    """PostgreSQL's socket is also one at which curl can send a request."""
    with databases.postgresql() as database:
        yield {"psql": database.client, "socket": f"{database.client.split()[3]}/.s.PGSQL.5432"}


def password_for(chance):
    marks = chance.choice([0, 0.1, 0.3])
    inside = (chance.choice(MARKS if chance.random() < marks else LETTERS) for _ in range(chance.randint(10, 70)))
    return "".join([chance.choice(LETTERS), *inside, chance.choice(LETTERS)])


def stored(password, chance):
    """The password as people put it into a Secret: by name, what each variable holds, and what each file does."""
    document = {"user": "postgres", "db": {"password": password}, "tokens": [], "host": "db.example.internal"}
    return chance.choice(
        [
            ({"PGPASSWORD": password}, {}),
            ({"api_key": f"{password}\n"}, {}),
            ({"DATABASE_URL": f"postgresql://postgres:{password}@db.example.internal:5432/production"}, {}),
            ({"DSN": f"postgres://postgres:{quote(password, safe='')}@db.example.internal/production?ssl=require"}, {}),
            ({}, {"token": password}),
            ({}, {"config.json": json.dumps(document, indent=chance.choice([None, 2]))}),
            ({}, {"secrets.json": json.dumps({"db": password}, ensure_ascii=False)}),
            ({}, {"app.env": f"DB_USER=postgres\r\nexport DB_PASS={shlex.quote(password)}\r\n"}),
            ({}, {".my.cnf": f"[client]\nuser = postgres\npassword = {password}\n"}),
            (
                {},
                {
                    ".pgpass": "db.example.internal:5432:*:postgres:"
                    + password.replace("\\", "\\\\").replace(":", "\\:")
                },
            ),
        ]
    )


def run(supervise, tmp_path, script, password, chance):
    variables, files = stored(password, chance)
    print(password, variables, files, script, sep="\n")
    (tmp_path / "mounted").mkdir()
    for name, text in files.items():
        (tmp_path / "mounted" / name).write_text(text)
    (tmp_path / "password").write_text(password)
    script = f'#!/bin/bash\nexport P=$(< password)\nURL="postgresql://app:$P@/shop?host=/no/such"\n{script}\nexit 1'
    return supervise(script, secrets=PLAIN | variables, plan={"secret_paths": {"mounted": ""}}).finish()


def runs_of(text, size):
    return {text[at : at + size] for at in range(len(text) - size + 1)}


def letters_of(text):
    return "".join(letter for letter in text if letter in LETTERS or letter == "\n")


@pytest.mark.parametrize("printer", PRINTERS, ids=range(len(PRINTERS)))
def test_each_program_does_print_a_password(printer, supervise, tmp_path, servers):
    """Of some passwords a program prints little or nothing, so the next test cannot show that itself."""
    report = run(supervise, tmp_path, printer.format(**servers), "GHJKMQVW%ZZXYGHJKMQ", random.Random(0))
    assert "***" in report.log_tail


@pytest.mark.parametrize("seed", SEEDS)
def test_no_eight_characters_of_a_credential_are_left(seed, supervise, tmp_path, servers):
    chance = random.Random(seed)
    password, printer = password_for(chance), PRINTERS[seed % len(PRINTERS)].format(**servers)
    script = f'{{ {printer}\n}} &> said; cat said >&2; cat said > report; echo "out=$P" >> "$SHELLJOB_OUTPUT"'
    report = run(supervise, tmp_path, script, password, chance)
    kept = "\n".join([report.log_tail, report.message, report.outputs["out"]])
    assert report.outputs == {"out": "***"}
    assert runs_of(password, 8) & runs_of(kept, 8) == set()
    assert runs_of(letters_of(password), 8) & runs_of(letters_of(kept.replace("***", "\n")), 8) == set()
    for before in (b"", b"1", b"12"):
        assert runs_of(base64.b64encode(before + password.encode()).decode()[4:-4], 8) & runs_of(kept, 8) == set()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_error_that_holds_no_credential_is_unchanged(seed, supervise, tmp_path, servers):
    chance = random.Random(seed)
    script = f"{ERRORS[seed % len(ERRORS)].format(**servers)}\necho file=production/postgres.sql >> $SHELLJOB_OUTPUT"
    report = run(supervise, tmp_path, script, password_for(chance), chance)
    assert report.log_tail == (tmp_path / "stderr").read_text().expandtabs().strip() != ""
    assert report.outputs == {"file": "production/postgres.sql"}
