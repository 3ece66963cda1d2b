"""The chaos run passes only if its judge can fail."""

import pytest

from tests.chaos_judge import broken_by, broken_by_group, crowds, untold


@pytest.mark.parametrize(
    ("ledger", "found"),
    [("aabbcc", []), ("abab", []), ("abcab", [["a", "b", "c"]]), ("axa", [["a", "x"]]), ("xax", [["a", "x"]])],
)
def test_a_lock_with_too_many_holders(ledger, found):
    assert list(crowds(ledger, {"a": 2, "b": 2, "c": 2, "x": 1})) == found


@pytest.mark.parametrize(
    ("hook", "ran", "broken"),
    [
        ({"result": "Succeeded"}, True, []),
        ({"result": "Succeeded"}, False, ["lost end hooks"]),
        ({"result": "NotRun", "tries": 2}, False, []),
        ({"result": "NotRun", "tries": 1}, False, ["lost end hooks"]),
        ({"result": "NotRun"}, True, ["lost end hooks"]),
    ],
)
def test_an_end_hook_that_is_lost_without_a_cause(hook, ran, broken):
    status = {"phase": "Failed", "reason": "Reclaimed", "exitCode": 1, "attempts": [], "hooks": {"endOfRun": hook}}
    ledger = [["start", "1"], *[["hook", "1"]] * ran]
    assert list(broken_by({"spec": {}, "status": status}, ledger, 0, None)) == broken


@pytest.mark.parametrize(
    ("second", "missing"),
    [
        ({"event": "Failed", "job": "b", "count": 1}, []),
        ({"event": "Failed", "count": 1}, []),
        ({"event": "Failed", "job": "a", "count": 1}, ["b"]),
        ({"event": "Late", "job": "b", "count": 1}, ["b"]),
    ],
)
def test_a_failure_that_nobody_is_told_of(second, missing):
    assert untold(["a", "b"], [{"event": "Failed", "job": "a", "count": 1}, second]) == missing


def item(index, text, phase="Succeeded", finish_time="1"):
    job = {"metadata": {"labels": {"shelljob.dev/item-index": str(index)}}}
    ledger = [["item", str(index), text], *[["done"]] * (phase == "Succeeded")]
    return job | {"status": {"phase": phase, "finishTime": finish_time}}, ledger


@pytest.mark.parametrize(
    ("reason", "succeeded", "items", "earlier", "broken"),
    [
        ("Completed", 2, [item(0, "a"), item(1, "b")], set(), []),
        ("Completed", 2, [item(1, "b")], {0}, []),
        ("Cancelled", 1, [item(0, "a")], set(), []),
        ("Completed", 2, [item(0, "a"), item(1, "b")], {0}, ["doubled starts"]),
        ("ItemsFailed", 0, [item(0, "a", "Failed")], set(), ["items left out"]),
        ("Completed", 1, [item(0, "a"), item(1, "b", "Failed")], set(), ["wrong results"]),
        ("Completed", 2, [item(0, "a"), item(1, "a")], set(), ["wrong results"]),
        ("Completed", 2, [item(0, "a"), item(1, "b", finish_time="3")], set(), ["overlaps"]),
    ],
)
def test_a_group_that_its_items_ledgers_contradict(reason, succeeded, items, earlier, broken):
    group = {"status": {"reason": reason, "finishTime": "2", "group": {"succeeded": succeeded}}}
    assert list(broken_by_group(group, items, earlier, "ab")) == broken
