"""Applies the rules: works out the streams of a series, with their names, labels and settings."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

from henka.schema.durations import seconds_in
from henka.schema.selectors import METRIC_LABEL, STATISTIC_LABEL, matches
from henka.series.decoded import START, Layout, Series
from henka.series.histograms import BOUND_LABEL, BUCKET_SUFFIX, STATISTICS
from henka.series.kinds import is_clock, suffix_of
from henka.series.rules import Join, Rules

DEFAULT_SETTINGS = {"false_alarm_every": "1y"}  # so that a thousand series do not page daily
RESULT_LABEL = "metric"  # in a query's stream, the name that the result had
# These metrics describe streams and alarms. Making streams of them would create a feedback loop.
FEEDBACK_METRICS = (
    *(f"henka_{each}*" for each in ("stream", "alarm", "notable", "incident", "webhook")),
    'scrape_*{job=~".*henka.*"}',  # they grow with the number of alarms that are listed
    "ALERTS",
    "ALERTS_FOR_STATE",
)
_SETTINGS_OF_KIND: dict[str, dict[str, Any]] = {
    "": {},
    "counter": {"counter": True},
    "gauge": {"counter": False},
    "delta": {"counter": False, "absent_after": "off"},
}

Labels = dict[str, str]


@dataclass(frozen=True, slots=True)
class Target:
    """A stream, or one channel of a joined stream, that receives a series' samples."""

    stream: str
    labels: Labels
    defaults: dict[str, Any]  # the stream's settings, where the user has set none
    series: str  # identifies the series: the name that its stream would have without a join
    suffix: str = ""  # of its metric's name, if that suggests a counter
    source: str = ""
    replica: str = ""
    layout: Layout | None = None  # with the next, if it takes a statistic of a histogram
    statistic: int = 0
    answers: bool = True  # for samples that are skipped. Of a histogram's targets, only one does.
    is_chosen: bool = False  # whether a query, or a rule's `counter`, says that it is a measurement
    join: Join | None = None
    channel: str = ""
    is_counter: bool | None = None  # of a channel, if a rule or its type says


def targets_of(rules: Rules, series: Series) -> list[Target]:
    """List where the samples of a series go. A dropped one has none.

    A series that is joined gets no stream of its own, and `keep` and `drop` do not apply to it.
    A histogram's statistics are series too, which a selector matches by its buckets or by their own
    labels.
    """
    labels = dict(sorted(pair for pair in series.labels.items() if pair[1]))
    pair_labels = [] if series.source else rules.replica_labels
    own = {name: text for name, text in labels.items() if name not in pair_labels}
    replica = " ".join(labels[name] for name in pair_labels if name in labels)
    if series.layout is None and (series.source or math.isnan(bound_of(own))):
        targets = _plain_targets(rules, series, own, [labels])
    else:
        buckets = [] if series.layout else _plain_targets(rules, series, own, [labels])
        targets = [each for each in buckets if each.join]
        targets += _histogram_targets(rules, series, own, labels)
    return [replace(each, replica=replica) for each in targets] if replica else targets


def bound_of(labels: Mapping[str, str]) -> float:
    """Give the upper bound of a classic histogram's bucket, or NaN for any other series."""
    if labels.get(METRIC_LABEL, "").endswith(BUCKET_SUFFIX):
        with suppress(ValueError):
            if (bound := float(labels.get(BOUND_LABEL, ""))) > START:
                return bound
    return math.nan


def _histogram_targets(rules: Rules, series: Series, own: Labels, sent: Labels) -> list[Target]:
    layout = series.layout or Layout(is_whole=False)
    targets: list[Target] = []
    if not layout.is_whole:
        own = {name: text for name, text in own.items() if name != BOUND_LABEL}
        own[METRIC_LABEL] = own[METRIC_LABEL].removesuffix(BUCKET_SUFFIX)
    derived = Series({}, "delta" if layout.is_delta else "gauge", layout)
    for number, statistic in enumerate(STATISTICS):
        labels = dict(sorted((own | {STATISTIC_LABEL: statistic}).items()))
        for each in _plain_targets(
            rules,
            derived,
            labels,
            [sent | {STATISTIC_LABEL: statistic}, labels],
            identity=[own, [layout.is_whole, layout.is_delta, layout.is_exponential]],
        ):
            targets.append(replace(each, layout=layout, statistic=number, answers=not targets))
    return targets


def _plain_targets(
    rules: Rules, series: Series, labels: Labels, aliases: list[Labels], identity: object = None
) -> list[Target]:
    """Apply the rules to a series with these labels. A selector may match any of its `aliases`."""

    def is_matched(selectors: Iterable[str]) -> bool:
        return any(matches(selector, each) for selector in selectors for each in aliases)

    metric = labels.get(METRIC_LABEL, "")
    others = (text for name, text in labels.items() if name != METRIC_LABEL)
    identity = identity or series.source
    name = _stream_name([metric, *others], [labels, identity] if identity else labels)
    given: dict[str, Any] = {}
    for rule in rules.settings:
        given |= rule.settings if is_matched([rule.match]) else {}
    settings = DEFAULT_SETTINGS | {"pages_alone": metric == "up" or bool(series.source)}
    settings |= _SETTINGS_OF_KIND[series.kind] | given | dict(series.settings)
    settings |= {"counter": False} if series.layout else {}
    suffix = suffix_of(labels.get(RESULT_LABEL, "") if series.source else metric)
    is_chosen = bool(series.source) or "counter" in given
    own = Target(name, labels, settings, name, suffix, series.source, is_chosen=is_chosen)
    joined = [
        _join_target(own, join, channel)
        for join in rules.join
        for channel, selector in join.channels.items()
        if matches(selector, aliases[-1])
    ]
    is_kept = series.source or (is_matched(rules.keep) and not is_matched(FEEDBACK_METRICS))
    if joined or not is_kept or is_matched(rules.drop) or (is_clock(metric) and not is_chosen):
        return joined
    return [own]


def _join_target(own: Target, join: Join, channel: str) -> Target:
    """Build the target for one channel of a join.

    A stream's channels and step are fixed, so they go into its name's hash: changing either starts
    a new stream.
    """
    shared = {name: own.labels[name] for name in sorted(join.by) if name in own.labels}
    identity = join.name, shared, sorted(join.channels), seconds_in(join.step)
    return Target(
        _stream_name([join.name, *shared.values()], identity),
        shared,
        DEFAULT_SETTINGS | join.settings,
        own.series,
        own.suffix,
        is_chosen=True,
        join=join,
        channel=channel,
        is_counter=own.defaults.get("counter"),
    )


def _stream_name(parts: list[str], identity: object) -> str:
    """Build a name from readable parts, and make it unique with a hash of `identity`.

    Stored streams are found by this name, so the way it is built must not change.
    """
    readable = re.sub(r"[^A-Za-z0-9_.:-]+", "_", ".".join(parts)).lstrip("_.:-") or "series"
    digest = blake2b(json.dumps(identity, sort_keys=True).encode(), digest_size=6).hexdigest()
    return f"{readable[:187]}.{digest}"
