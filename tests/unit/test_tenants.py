"""What one namespace can make the operator keep, read and parse."""

import asyncio
import json
import tracemalloc

import pytest

from shelljob_operator.api.alert import ShellAlert
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.schedule import ShellCronJob
from shelljob_operator.api.task import ShellTask
from shelljob_operator.daemon.runtime.packing import pack
from shelljob_operator.kube import list_pages
from tests.support import manifest

METADATA = {"namespace": "ns", "uid": "1", "generation": 1, "creationTimestamp": "2027-01-01T00:00:00Z"}


def kept(body):
    """Returns the body as the operator keeps it, and the memory that it takes."""
    text = json.dumps(body)
    tracemalloc.start()
    body = pack(json.loads(text))
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return body, size


@pytest.mark.parametrize("model", [ShellJob, ShellCronJob, ShellTask, ShellAlert])
def test_a_field_past_the_bound_is_not_kept(model):
    job = {"script": "true", "pod": {"spec": {"tolerations": [{}] * 100_000}}}
    spec = job if model is ShellJob else {"jobTemplate": {"spec": job}}
    body, size = kept(manifest("big", METADATA, model.__name__, **spec))
    assert (size < 50_000, "too big" in model.load(body).spec_error) == (True, True)


def test_texts_with_an_emoji_are_kept_at_their_size_in_utf8():
    spec = {"script": "\N{ROCKET}" + "x" * 100_000, "pod": {"spec": {"tolerations": [{}] * 5000}}}
    body, size = kept(manifest("job", METADATA | {"annotations": {"note": "x" * 200_000}}, **spec))
    assert (size < 150_000, ShellJob.load(body).spec.script) == (True, spec["script"])


class Answer:
    def __init__(self, data, chunk_size):
        self.chunks = [data[start : start + chunk_size] for start in range(0, len(data), chunk_size)]

    async def iter_any(self):
        for chunk in self.chunks:
            yield chunk


@pytest.mark.parametrize("count", [0, 1, 9])
@pytest.mark.parametrize("order", [sorted, list])
def test_a_page_is_read_item_by_item_wherever_its_chunks_end(count, order):
    items = [{"text": '\N{ROCKET}"items":[{]}' * 50_000, "number": number} for number in range(count)]
    page = dict(order({"kind": "List", "metadata": {"continue": "next"}, "items": items}.items()))
    answer = Answer(json.dumps(page, ensure_ascii=False).encode(), 65_537)
    read = asyncio.run(list_pages.read_page(answer, lambda item: {"number": item["number"]}))
    assert read == page | {"items": [{"number": number} for number in range(count)]}


def test_a_page_that_breaks_off_is_an_error():
    with pytest.raises(ValueError, match="Expecting"):
        asyncio.run(list_pages.read_page(Answer(b'{"items":[{"a":1},{"a":', 5), dict))
