"""The rules for stream names, name patterns and labels."""

import fnmatch
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field
from pydantic_core import to_json

NAME = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,199}$"
NAME_RULE = "must be 1 to 200 letters, digits and _ . : -, starting with a letter or a digit"
GLOB = r"^[A-Za-z0-9_.:*-]{1,200}$"
PRODUCER_HEADER, PRODUCER = "Henka-Producer", r"^[A-Za-z0-9_.:-]{1,32}$"
MAX_LABELS = 64
MAX_EVENT_LABEL_BYTES = 4096  # of JSON

LabelName = Annotated[str, Field(min_length=1, max_length=200)]
LabelValue = Annotated[str, Field(max_length=2000)]


def label_pairs(labels: Mapping[str, str]) -> set[str]:
    """Write each label as NAME=VALUE, which is how filters name it."""
    return {f"{name}={value}" for name, value in labels.items()}


def labels_for_events(labels: dict[str, str]) -> dict[str, str]:
    """Choose the labels that each of a stream's events repeats: all, or the shortest that fit."""
    if len(to_json(labels)) <= MAX_EVENT_LABEL_BYTES:
        return labels
    kept, room = set(), MAX_EVENT_LABEL_BYTES - 1
    for size, name in sorted((len(to_json(pair)) - 1, pair[0]) for pair in labels.items()):
        if (room := room - size) >= 0:
            kept.add(name)
    return {name: text for name, text in labels.items() if name in kept}


class Glob:
    """A pattern of stream names, in which * matches any characters. Its text must match `GLOB`."""

    def __init__(self, pattern: str) -> None:
        self.prefix, star, _ = pattern.partition("*")
        self.only = None if star else pattern  # the one name that it matches, if it has no *
        self._regex = re.compile(fnmatch.translate(pattern))

    def matches(self, name: str) -> bool:
        return self._regex.match(name) is not None
