"""Prometheus's series selectors, with * allowed in the metric's name."""

import fnmatch
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

METRIC_LABEL = "__name__"
_SELECTOR = re.compile(r"\s*([\w:.*-]*)\s*(?:\{(.*)\})?\s*", re.DOTALL)
_MATCHER = re.compile(r"""\s*([\w.]+)\s*(=~|!~|!=|=)\s*(["'])((?:\\.|(?!\3)[^\\])*)\3\s*(?:,|$)""")
_Condition = tuple[str, re.Pattern[str], bool]  # a label, a pattern, and whether it must match


def matches(selector: str, labels: Mapping[str, str]) -> bool:
    """Tell whether labels satisfy a selector. An absent label counts as an empty one."""
    return _hold(_conditions(selector), labels)


def matches_stream(selector: str, name: str, labels: Mapping[str, str]) -> bool:
    """Tell whether a stream satisfies a selector, by its own name or by that of its metric."""
    by_name, *by_labels = _conditions(selector)
    own = {METRIC_LABEL: name}
    labels = {**own, **labels}
    return (_hold([by_name], own) or _hold([by_name], labels)) and _hold(by_labels, labels)


def _hold(conditions: list[_Condition], labels: Mapping[str, str]) -> bool:
    return all(
        (pattern.fullmatch(labels.get(label, "")) is not None) == wanted
        for label, pattern, wanted in conditions
    )


@lru_cache(4096)
def _conditions(selector: str) -> list[_Condition]:
    """Parse a selector. The first condition is that of the name before the braces.

    Without a name, the braces may be left out.
    """
    selector = f"{{{selector}}}" if _MATCHER.match(selector) else selector
    malformed = ValueError("""must be a selector such as http_*{job="api", code=~"5.."}""")
    if not (selector.strip() and (parts := _SELECTOR.fullmatch(selector))):
        raise malformed
    conditions = [(METRIC_LABEL, re.compile(fnmatch.translate(parts[1] or "*")), True)]
    rest = (parts[2] or "").strip()
    while rest:
        if not (matcher := _MATCHER.match(rest)):
            raise malformed
        label, operator, text = matcher[1], matcher[2], re.sub(r"""\\([\\"'])""", r"\1", matcher[4])
        try:
            pattern = re.compile(text if "~" in operator else re.escape(text), re.DOTALL)
        except re.error as error:
            raise ValueError(f"has a faulty regular expression for {label}: {error}") from None
        conditions.append((label, pattern, "!" not in operator))
        rest = rest[matcher.end() :]
    return conditions


def _checked(selector: str) -> str:
    _conditions(selector)
    return selector


Selector = Annotated[str, AfterValidator(_checked)]
