"""Reads one page of a list, an item at a time. Parsed whole, a page of large objects could fill any memory."""

import asyncio
import codecs
import json
import re
from collections.abc import AsyncIterator, Callable

import aiohttp

from ..api.values import Json

_BATCH_BYTES = 2 << 20
_START_OF_ITEMS = re.compile(r'"items":\s*\[')
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


async def read(content: aiohttp.StreamReader, shrink: Callable[[Json], Json]) -> Json:
    """Each item goes through `shrink` before the next is parsed. Raises ValueError if the page is not JSON."""
    decoder, items = json.JSONDecoder(), list[Json]()
    head, text = "", ""
    async for batch in _batches(content):
        text, position = text + batch, 0
        if not head and (start := _START_OF_ITEMS.search(text)):
            head, position = text[: start.end()], start.end()
        while head and (gap := _BETWEEN_ITEMS.match(text, position)) and text.startswith("{", position := gap.end()):
            try:
                item, position = decoder.raw_decode(text, position)
            except ValueError:  # its end is in the next batch
                break
            items.append(shrink(item))
        text = text[position:]
        await asyncio.sleep(0)  # the answer may all be here already, and a stop must not wait for it
    page: Json = json.loads(head + text)
    return page | {"items": items}


async def _batches(content: aiohttp.StreamReader) -> AsyncIterator[str]:
    decode, data = codecs.getincrementaldecoder("utf-8")().decode, bytearray()
    async for chunk in content.iter_any():
        data += chunk
        if len(data) >= _BATCH_BYTES:
            yield decode(data)
            data.clear()
    yield decode(data, True)
