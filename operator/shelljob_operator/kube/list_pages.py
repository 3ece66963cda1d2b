"""Parses one page of a list response, an item at a time.

A page of large objects could exhaust the operator's memory if it were parsed whole.
"""

import asyncio
import codecs
import json
import re
from collections.abc import AsyncIterator, Callable

import aiohttp

from ..api.values import Json

_BATCH_BYTES = 2 << 20  # above etcd's limit for an object, so that few items have to be parsed twice
# Where the objects begin in the JSON of a list: `"items": [`.
_START_OF_ITEMS = re.compile(r'"items":\s*\[')
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


async def read_page(content: aiohttp.StreamReader, shrink_item: Callable[[Json], Json]) -> Json:
    """Returns a list response as a dict, passing each item through `shrink_item` before the next item is parsed.

    Raises ValueError if the response is not JSON.
    """
    decoder, items = json.JSONDecoder(), list[Json]()
    before_items, unparsed = "", ""
    async for batch in _text_batches(content):
        unparsed, position = unparsed + batch, 0
        if not before_items and (start := _START_OF_ITEMS.search(unparsed)):
            before_items, position = unparsed[: start.end()], start.end()
        while before_items and (separator := _BETWEEN_ITEMS.match(unparsed, position)):
            position = separator.end()
            if not unparsed.startswith("{", position):
                break
            try:
                item, position = decoder.raw_decode(unparsed, position)
            except ValueError:  # the rest of this item is in the next batch
                break
            items.append(shrink_item(item))
        unparsed = unparsed[position:]
        await asyncio.sleep(0)  # the whole response may be buffered already, and stopping a job must not wait for it
    page_without_items: Json = json.loads(before_items + unparsed)
    return page_without_items | {"items": items}


async def _text_batches(content: aiohttp.StreamReader) -> AsyncIterator[str]:
    """Yields a UTF-8 stream as text, in pieces of at least `_BATCH_BYTES`. The last piece may be shorter."""
    decode, data = codecs.getincrementaldecoder("utf-8")().decode, bytearray()
    async for chunk in content.iter_any():
        data += chunk
        if len(data) >= _BATCH_BYTES:
            yield decode(data)
            data.clear()
    yield decode(data, True)
