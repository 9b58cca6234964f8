"""What a user can settle about a table. It imports little, so that the CLI starts quickly."""

import shlex
from dataclasses import dataclass, field
from typing import ClassVar

NO_KEY = "none"  # in `by`: the rows are one series


class TableError(ValueError):
    """A table cannot be read. The message gives the place, the cause and any option that helps."""


@dataclass(frozen=True)
class Choices:
    columns: list[str] = field(default_factory=list)  # of data; by default, all that have numbers
    by: list[str] = field(default_factory=list)  # the keys; by default, those that are plain
    each: bool | None = None  # whether each column is a series; by default, if they are too many
    axis: str | None = None
    untimed: bool = False

    ABOUT_DATA: ClassVar[str] = " Name it with --column to read it as data."

    def option(self, name: str, *values: str) -> str:
        """Write an option as its user would, for a message."""
        quoted = (shlex.quote(each) if each.isprintable() else ascii(each) for each in values)
        return " ".join(f"--{name} {each}" for each in quoted) or f"--{name}"
