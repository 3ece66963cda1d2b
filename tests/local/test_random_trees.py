"""Whatever the tree and whenever the interrupt: no survivor, no zombie, no hang, and a true result."""

import time

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.local.runs import Run

LEAVES = st.sampled_from(
    [
        "sleep 999",
        "true",
        "while :; do /bin/true; done",
        "kill -STOP $BASHPID",
        "sleep 999 | tee /dev/null",
        "yes > /dev/null",
    ]
)
SHAPES = (
    "({0}) & ({1}); wait",
    "({0}) | ({1})",
    "(({0}) &); ({1})",
    "set -m; ({0}) & ({1})",
    "trap '' TERM; ({0}) & ({1})",
    "trap '(sleep 999 &); exit 0' TERM; ({0}) & ({1})",
    "exec > >({0}); ({1})",
    "f() {{ {0}; }}; export -f f; setsid bash -c f & ({1})",
)


def branches(children):
    return st.builds(
        lambda shape, *two: shape.format(*(f" {one} " for one in two)), st.sampled_from(SHAPES), children, children
    )


@settings(max_examples=40)
@given(
    tree=st.recursive(LEAVES, branches, max_leaves=8),
    pause=st.floats(0, 0.05),
    act=st.sampled_from([Run.cancel, Run.reclaim]),
    target=st.sampled_from(["Tree", "Shell"]),
)
def test_a_stop_leaves_nothing(tmp_path_factory, tree, pause, act, target):
    # The end hook counts the supervisor's children, dead or alive, of which it must be the only one.
    end = "echo $(cat /proc/$PPID/task/*/children) = $$ > children"
    script = f"#!/bin/bash\ntouch ready\n( {tree} )\nsleep 999"
    job = Run(tmp_path_factory.mktemp("tree"), script, end=end, graceTimeout="200ms", interrupt={"target": target})
    try:
        job.await_file("ready")
        time.sleep(pause)  # the timing is the input here
        status = act(job).finish()
    finally:
        job.clean_up()
    children, _, hook = job.lines("children")[0].partition(" = ")
    assert (children, status["exitCode"]) == (hook, 1)
    assert status["reason"] == ("Cancelled" if act is Run.cancel else "Reclaimed")
