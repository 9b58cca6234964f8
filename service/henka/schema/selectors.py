"""Prometheus's series selectors, with * allowed in the metric's name."""

import fnmatch
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, NamedTuple

import re2
from pydantic import AfterValidator

METRIC_LABEL = "__name__"
MAX_INSTRUCTIONS = 2500  # in a silence's regular expressions, which bounds their time and memory
_SELECTOR = re.compile(r"\s*+([\w:.*-]*+)\s*+(?:\{(.*)\})?\s*+", re.DOTALL)
_MATCHER = re.compile(
    r"""\s*+([\w.]++)\s*+(=~|!~|!=|=)\s*+(["'])((?:\\.|(?!\3)[^\\])*+)\3\s*+(?:,|$)"""
)
# Users' expressions run on RE2, whose syntax Prometheus has too, and whose time is linear.
_RE2 = re2.Options()
_RE2.dot_nl, _RE2.never_capture, _RE2.log_errors, _RE2.max_mem = True, True, False, 2**19


class _Condition(NamedTuple):
    label: str
    test: Callable[[str], object]
    wanted: bool  # whether the test must hold
    instructions: int = 0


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
    return all(bool(each.test(labels.get(each.label, ""))) == each.wanted for each in conditions)


@lru_cache(4096)
def _conditions(selector: str) -> list[_Condition]:
    """Parse a selector. The first condition is that of the name before the braces.

    Without a name, the braces may be left out.
    """
    selector = f"{{{selector}}}" if _MATCHER.match(selector) else selector
    malformed = ValueError("""must be a selector such as http_*{job="api", code=~"5.."}""")
    if not (selector.strip() and (parts := _SELECTOR.fullmatch(selector))):
        raise malformed
    conditions = [
        _Condition(METRIC_LABEL, re.compile(fnmatch.translate(parts[1] or "*")).match, True)
    ]
    rest = (parts[2] or "").strip()
    while rest:
        if not (matcher := _MATCHER.match(rest)):
            raise malformed
        label, operator, text = matcher[1], matcher[2], re.sub(r"""\\([\\"'])""", r"\1", matcher[4])
        conditions.append(_condition(label, operator, text))
        rest = rest[matcher.end() :]
    return conditions


def _condition(label: str, operator: str, text: str) -> _Condition:
    if "~" not in operator:
        return _Condition(label, text.__eq__, "!" not in operator)
    try:
        pattern = re2.compile(text, _RE2)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"has a faulty regular expression for {label}: {reason}") from None
    return _Condition(label, pattern.fullmatch, "!" not in operator, pattern.programsize)


def checked_for_cost(selector: str) -> str:
    """Refuse a selector that is malformed, or too costly to try on every alarm."""
    if sum(each.instructions for each in _conditions(selector)) > MAX_INSTRUCTIONS:
        _conditions.cache_clear()  # or refused ones could fill the memory
        raise ValueError("has regular expressions that are too large")
    return selector


def _checked(selector: str) -> str:
    _conditions(selector)
    return selector


Selector = Annotated[str, AfterValidator(_checked)]
