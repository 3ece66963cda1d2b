"""The `forEach` field of a job's spec, which makes the job a group: a job that makes one job for each item."""

from typing import Annotated

from pydantic import Field, StrictInt

from shelljob_sidecar.protocol.item_list import ITEM_BYTES, LIST_BYTES, MOST_ITEMS

from .base import SpecModel
from .validation.job_size import SMALL_SCRIPT_BYTES, at_most_bytes
from .validation.rules import Rule, cel_count

_SOURCES = ("items", "itemsScript", "count")

ItemCount = Annotated[StrictInt, Field(ge=1, le=MOST_ITEMS)]
Items = Annotated[
    # An empty item is most often a template's unset value, and `rm -r "data/$1"` must not be given one.
    list[Annotated[str, Field(min_length=1, max_length=ITEM_BYTES)]],
    Field(min_length=1, max_length=MOST_ITEMS),
    # This counts characters, as CEL cannot afford to count bytes. `job_size_problem` makes the exact check.
    Rule(
        f"the items are too big; the limit is {LIST_BYTES} bytes (512 KiB) for all of them",
        f"self.map(item, size(item)).sum() <= {LIST_BYTES}",
        lambda items: sum(map(len, items)) <= LIST_BYTES,
        exempts_stored=True,
    ),
]


class ForEach(SpecModel):
    """The `spec.forEach` of a job: where its items come from, and how many of them run at once."""

    RULES = (
        Rule(
            "set either items or itemsScript or count, and only one",
            f"{cel_count(*(f'has(self.{name})' for name in _SOURCES))} == 1",
            lambda spec: sum(source is not None for source in (spec.items, spec.items_script, spec.count)) == 1,
        ),
    )

    items: Items | None = Field(
        default=None,
        description="The items: up to 10,000 texts, which may total 512 KiB. Each job gets its item as its last "
        "argument and in `SHELLJOB_ITEM`.",
    )
    items_script: Annotated[str, *at_most_bytes(SMALL_SCRIPT_BYTES)] | None = Field(
        default=None,
        description="In place of `items`: a script that runs first and prints one item on each line. At most 16 KiB.",
    )
    count: ItemCount | None = Field(
        default=None,
        description="In place of `items`: how many jobs to run. Each gets its index, from 0, in "
        "`SHELLJOB_ITEM_INDEX`, and no further argument.",
    )
    parallelism: ItemCount = Field(default=1, description="How many items may run at once.")
    max_failures: ItemCount | None = Field(
        default=None, description="Start no further item once this many have failed. Default: no limit."
    )
