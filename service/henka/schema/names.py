"""The rules for stream names, name patterns and labels."""

import fnmatch
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

NAME = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,199}$"
NAME_RULE = "must be 1 to 200 letters, digits and _ . : -, starting with a letter or a digit"
GLOB = r"^[A-Za-z0-9_.:*-]{1,200}$"
MAX_LABELS = 64

LabelName = Annotated[str, Field(min_length=1, max_length=200)]
LabelValue = Annotated[str, Field(max_length=2000)]


def label_pairs(labels: Mapping[str, str]) -> set[str]:
    """Write each label as NAME=VALUE, which is how filters name it."""
    return {f"{name}={value}" for name, value in labels.items()}


class Glob:
    """A pattern of stream names, in which * matches any characters. Its text must match `GLOB`."""

    def __init__(self, pattern: str) -> None:
        self.prefix, star, _ = pattern.partition("*")
        self.only = None if star else pattern  # the one name that it matches, if it has no *
        self._regex = re.compile(fnmatch.translate(pattern))

    def matches(self, name: str) -> bool:
        return self._regex.match(name) is not None
