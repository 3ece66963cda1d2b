"""The command line, and inputs of the usual size and of ten times it."""

import compileall
import sys
from functools import partial

from benchmarks.figures import at_most, in_turn, timed, within
from benchmarks.workloads import create, create_all, namespace, shell_job, time_to_complete
from shelljob_operator.kube.resources import JOBS
from tests.cluster.harness import command, kubectl
from tests.support import ROOT, SHELLJOB, until


def cli():
    for folder in ("operator", "sidecar"):
        compileall.compile_dir(ROOT / folder, quiet=1)  # as in an installed copy
    local, bare, helped, kubectl_help = in_turn(
        15,
        partial(timed, command, SHELLJOB, "run", "--local", "-", stdin=""),
        partial(timed, command, sys.executable, "-c", "import click, yaml, pydantic.main"),
        partial(timed, command, SHELLJOB, "--help"),
        partial(timed, kubectl, "--help"),
    )
    yield at_most("`run --local` of an empty script", local, 0.3, "importing click, PyYAML and pydantic", bare)
    yield at_most("`shelljob --help`", helped, 0.15, "kubectl", kubectl_help)
    with namespace() as ns:

        def on_new_job(act):
            name = create(ns, *shell_job(suspend=True))
            ns.await_fields(name, phase="Suspended")
            return timed(act, name)

        ours, patched = in_turn(
            9,
            partial(on_new_job, partial(ns.shelljob, "cancel")),
            partial(
                on_new_job,
                lambda name: ns.kubectl("patch", "sj", name, "--type=merge", "-p", '{"spec": {"cancel": true}}'),
            ),
        )
    yield at_most("`shelljob cancel`", ours, 0.7, "`kubectl patch`", patched)


def sizes():
    def locally(script):
        return partial(timed, command, SHELLJOB, "run", "--local", "-", stdin=script)

    def outputs(count):
        return locally(f"seq -f 'name%g=value' {count} > $SHELLJOB_OUTPUT")

    def cancel_all(count):
        with namespace() as ns:
            create_all(ns, [shell_job(suspend=True) for _ in range(count)])
            until(lambda: all("phase" in job["status"] for job in ns.items(JOBS)), every=1)
            return timed(ns.shelljob, "cancel", "-l", "!absent")

    yield within("50,000 outputs, `run --local`", *named("5,000", in_turn(3, outputs(50_000), outputs(5_000))), 12)
    with namespace() as ns:

        def script_of(size):
            return lambda: time_to_complete(ns, [shell_job(": line\n" * (size // 7))])

        yield within(
            "A 128 KiB script, create to result",
            *named("12.8 KiB", in_turn(3, script_of(131072), script_of(13107))),
            12,
        )
        retried = [
            shell_job(f"seq 20000; [ $SHELLJOB_ATTEMPT = {last} ]", retry={"limit": 99, "delay": 0}) for last in (20, 2)
        ]
        time_to_complete(ns, retried)
        for verb in ("logs", "describe"):
            measures = [partial(timed, ns.shelljob, verb, body["metadata"]["name"]) for _, body in retried]
            yield within(f"`{verb}` after 20 attempts", *named("2", in_turn(3, *measures)), 12)
    yield within(
        "`cancel -l` of 500 jobs", *named("50", in_turn(1, partial(cancel_all, 500), partial(cancel_all, 50))), 12
    )


def named(peer_name, pair):
    return pair[0], peer_name, pair[1]
