"""Collects the notes or the refusals of `convert`, and gives each distinct text one line that names its objects."""

from collections import defaultdict

_MOST_NAMED = 3  # how many objects or images one message names


class Remarks:
    """A collection of notes or refusals, which keeps each text once, with the objects that it is about."""

    def __init__(self, *, name_all: bool = False) -> None:
        self.name_all = name_all  # for remarks that the user must act on, object by object
        self.subjects: dict[str, list[str]] = defaultdict(list)

    def add(self, subject: str, *texts: str) -> None:
        """Records that each of the texts applies to this subject, such as `Job backup`."""
        for text in dict.fromkeys(texts):
            self.subjects[text].append(subject)

    def lines(self) -> list[str]:
        """Returns a line for each text, which starts with the objects that the text is about."""
        join = ", ".join if self.name_all else first_few
        return [f"{join(subjects)}: {text}" for text, subjects in self.subjects.items()]


def first_few(items: list[str]) -> str:
    """Returns the first few items joined by commas, and the number of the rest."""
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
