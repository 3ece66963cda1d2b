import base64
import random

import pytest

from shelljob_sidecar.protocol import item_list
from shelljob_sidecar.protocol.item_list import ITEM_BYTES, LIST_BYTES, LOG_LINES, LOG_PREFIX, MOST_ITEMS, ListSummary

ODD_ITEMS = [
    "$(id)",
    "$$",
    "it's",
    '"',
    "a\rb\r",
    "two\nlines\n",
    "-rf",
    "--",
    " ",
    "日本",
    "\ufeff",
    LOG_PREFIX,
    "a",
    "a",
]


def incompressible(size):
    """Items of 64 characters, `size` bytes in all."""
    text = base64.b85encode(random.Random(0).randbytes(size)).decode()
    return [text[start : start + 64] for start in range(0, size, 64)]


PACKED = item_list.pack(incompressible(32768))
SUMMARY = ListSummary.of(PACKED)
LINES = item_list.as_log_lines(PACKED).splitlines(keepends=True)
OTHER_LIST = item_list.as_log_lines(item_list.pack(["other"]))


@pytest.mark.parametrize(
    "items",
    [["a"], ODD_ITEMS, ["x"] * MOST_ITEMS, ["é" * (ITEM_BYTES // 2)] * 32, incompressible(LIST_BYTES)],
    ids=["one", "odd", "most", "longest", "incompressible"],
)
def test_a_list_comes_back_from_the_end_of_a_log(items):
    packed = item_list.pack(items)
    lines = item_list.as_log_lines(packed)
    assert lines.count("\n") <= LOG_LINES // 2
    assert max(map(len, lines.splitlines())) < 8192
    assert ListSummary.of(packed).total == len(items)
    assert item_list.unpack(item_list.from_log(f"output\n{lines}", ListSummary.of(packed))) == items


@pytest.mark.parametrize(
    "log",
    [
        "".join(f"{line}a line of standard error\n" for line in LINES),
        "".join([OTHER_LIST, *LINES]),
        "".join([f"{LOG_PREFIX}imitated\n", "an open line", *LINES]),
        "".join(LINES).rstrip("\n"),
    ],
    ids=["interleaved", "after another list", "after an imitation", "no last line end"],
)
def test_other_lines_do_not_disturb_the_list(log):
    assert item_list.from_log(log, SUMMARY) == PACKED


@pytest.mark.parametrize(
    "lines",
    [
        [],
        LINES[2:],
        LINES[:-1],
        [*LINES[:-1], LINES[-1][:-5]],
        [*LINES[:2], *LINES[3:]],
        [LINES[0], LINES[2], LINES[1], *LINES[3:]],
        [*LINES, LINES[-1]],
        [*LINES[:2], f"{LOG_PREFIX}日本\n", *LINES[2:]],
        [*LINES, OTHER_LIST],
        [item_list.as_log_lines(item_list.pack(incompressible(32768)[::-1]))],
    ],
    ids=["empty", "no start", "no end", "cut", "gap", "swapped", "repeated", "imitated", "followed", "same count"],
)
def test_a_log_without_the_whole_list_gives_none(lines):
    assert item_list.from_log("".join(lines), SUMMARY) is None


@pytest.mark.parametrize(
    ("items", "problem"),
    [
        (["x"] * (MOST_ITEMS + 1), "there are 10001 items"),
        (["x" * ITEM_BYTES] * 32 + ["x"], "come to 524289 bytes"),
        (["x", "é" * (ITEM_BYTES // 2) + "x"], "item 1 has 16385 bytes"),
    ],
)
def test_a_list_past_a_limit_is_refused(items, problem):
    assert problem in item_list.size_problem(items)
    with pytest.raises(ValueError, match=problem):
        item_list.unpack(item_list.pack(items))


def test_an_item_cannot_hold_the_separator():
    assert "item 1 has a NUL" in item_list.size_problem(["a", "b\0c"])


@pytest.mark.parametrize("packed", ["", "AAAA", PACKED[:-8], item_list.pack(["x" * 10_000_000])], ids=len)
def test_any_other_text_cannot_be_unpacked(packed):
    with pytest.raises(ValueError, match="the list is"):
        item_list.unpack(packed)
