"""Prometheus's series selectors, with * allowed in the metric's name."""

import fnmatch
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, NamedTuple

import re2
from promql_parser import Matcher, MatchOp, VectorSelector, parse
from pydantic import AfterValidator
from pydantic_core import to_json

METRIC_LABEL = "__name__"
STATISTIC_LABEL = "statistic"  # of the streams that a histogram becomes
MAX_INSTRUCTIONS = 2500  # in a silence's regular expressions, which bounds their time and memory
_SELECTOR = re.compile(r"\s*+([\w:.*-]*+)\s*+(?:\{(.*)\})?\s*+", re.DOTALL)
# A string with any operator before it, or a name with a dot.
_TOKEN = re.compile(
    r"""(?:(=~|!~|!=|=)\s*+)?(?:`([^`]*+)`|("(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?))|([\w.]++)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"""(\\[abfnrtvxuU0-7\\"'])|\\""")
_ADVICE = """must be a selector such as http_*{job="api", code=~"5.."}"""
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
    if not selector.strip():
        raise ValueError(_ADVICE)
    parts = _SELECTOR.fullmatch(selector)
    glob, matchers = parts.groups("") if parts else ("", selector)
    by_name = _Condition(METRIC_LABEL, re.compile(fnmatch.translate(glob or "*")).match, True)
    return [by_name, *map(_condition, _parsed(matchers) if matchers.strip() else ())]


def _parsed(matchers: str) -> list[Matcher]:
    """Parse what stands between a selector's braces."""
    try:  # The parser wants a matcher that no empty label meets.
        found = parse(f'{{_="_",{_TOKEN.sub(_for_parser, matchers)}}}')
    except ValueError as error:
        raise ValueError(f"{_ADVICE}: {str(error)[:200]}") from None
    if not (isinstance(found, VectorSelector) and found.matchers and found.matchers.matchers):
        raise ValueError(_ADVICE)
    return list(found.matchers.matchers[1:])


def _for_parser(token: re.Match[str]) -> str:
    """Quote a dotted name, and keep a backslash that escapes nothing, as people type them.

    A value gets a first character that says whether it is a regular expression. The parser would
    check those in a dialect of its own, and would take escapes even within backticks.
    """
    operator, raw, quoted, name = token.groups()
    if name:
        return f'"{name}"' if "." in name else name
    text = _ESCAPE.sub(lambda e: e[1] or r"\\", quoted) if quoted else to_json(raw).decode()
    if not operator:
        return text
    return f"{'!=' if '!' in operator else '='}{text[0]}{operator[-1]}{text[1:]}"


def _condition(matcher: Matcher) -> _Condition:
    label, text, wanted = matcher.name, matcher.value[1:], matcher.op == MatchOp.Equal
    if not matcher.value.startswith(("~", "=")):  # a quoted name, which stands alone
        return _Condition(label, matcher.value.__eq__, wanted)
    if matcher.value[0] == "=":
        return _Condition(label, text.__eq__, wanted)
    try:
        pattern = re2.compile(text, _RE2)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"has a faulty regular expression for {label}: {reason}") from None
    return _Condition(label, pattern.fullmatch, wanted, pattern.programsize)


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
