"""The `status.group` of a job with `forEach`: its list, which items have had their turn, and how they ended."""

from pydantic import Field

from shelljob_sidecar.protocol.verdict import Reason

from .base import StatusModel, Time

_NAMED_FAILURES = 5  # keeps a message short


class FailedItem(StatusModel):
    """An entry of `status.group.failures`: an item that has ended without success."""

    index: int = Field(description="The item's place in the list, from 0.")
    item: str | None = Field(default=None, description="The start of the item's text. Unset with `count`.")
    job: str = Field(description="The name of the item's job.")
    reason: Reason = Field(description="Why the item's job ended, in one word.")
    exit_code: int | None = Field(default=None, description="The exit code of the item's job.")
    message: str | None = Field(default=None, description="The start of the message of the item's job.")
    log_tail: str | None = Field(
        default=None, description="The last lines of the item's output. Only the first failure keeps them."
    )


class GroupStatus(StatusModel):
    """The progress of a group through its items. It exists from the moment that the group's list is fixed."""

    total: int = Field(description="How many items the list has.")
    succeeded: int = Field(default=0, description="How many items have succeeded, those in `earlierIndexes` included.")
    failed: int = Field(default=0, description="How many items have failed or were cancelled.")
    progress: str | None = Field(default=None, description="`succeeded` and `total`, as `kubectl get` shows them.")
    failures: list[FailedItem] = Field(
        default_factory=list, description="The first 100 items that failed or were cancelled. Their jobs are kept."
    )
    succeeded_indexes: str | None = Field(
        default=None, description="The indexes of the items that have succeeded in this group, such as `0-4,7`."
    )
    earlier_indexes: str | None = Field(
        default=None,
        description="In a rerun: the indexes of the items that succeeded in an earlier group, and are not run again.",
    )
    packed_list: str | None = Field(
        default=None,
        description="The list, if it is not the one in the spec: its items with NUL between them, compressed with "
        "zlib and encoded in base64.",
    )
    listed: bool | None = Field(default=None, description="True if the list came from `itemsScript`.")
    start_time: Time | None = Field(default=None, description="When the group began to make the jobs of its items.")
    has_item_started: bool | None = Field(default=None, description="True once any item has been seen to start.")
    next_index: int = Field(default=0, description="The items before this index have had their turn.")
    active: list[int] = Field(
        default_factory=list,
        description="The indexes of the items that may run and whose results are not counted yet. An index is "
        "stored here before its job is created.",
    )
    uncreated: list[int] = Field(
        default_factory=list, description="The indexes in `active` whose jobs have not been seen to exist."
    )
    kept: list[int] = Field(
        default_factory=list, description="The indexes of the last 100 items that succeeded. Their jobs are kept."
    )
    surplus: list[int] = Field(
        default_factory=list, description="The indexes of the ended items whose jobs are being deleted."
    )

    def describe_failures(self, *, by_index: bool = False) -> str:
        """Returns how many items have failed, and the first few of them by their texts, or else by their indexes."""
        # In the list's order, as items that run together end in any order.
        named = sorted(self.failures[:_NAMED_FAILURES], key=lambda failure: failure.index)
        names = [f"#{failure.index}" if by_index or not failure.item else failure.item for failure in named]
        more = f" and {self.failed - len(named)} more" if self.failed > len(named) else ""
        left_out = self.total - self.succeeded - self.failed - len(self.active)
        rest = f"; {left_out} did not run" if left_out else ""
        return f"{self.failed} of {self.total} items failed: {', '.join(names)}{more}{rest}"
