"""The rules that decide which series become which streams, and with what settings."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from henka.schema.batch import MAX_CHANNELS
from henka.schema.durations import EXAMPLES, seconds_in
from henka.schema.names import MAX_LABELS, NAME, LabelName
from henka.schema.selectors import METRIC_LABEL, Selector, matches
from henka.schema.settings import parse_settings

DEFAULT_SETTINGS = {"false_alarm_every": "1y"}  # so that a thousand series do not page daily
COUNTER_SUFFIXES = ("_total", "_count", "_sum", "_bucket")
# These metrics describe streams and alarms. Making streams of them would create a feedback loop.
FEEDBACK_METRICS = (
    *(f"henka_{each}*" for each in ("stream", "alarm", "notable", "incident", "webhook")),
    'scrape_*{job=~".*henka.*"}',  # they grow with the number of alarms that are listed
    "ALERTS",
    "ALERTS_FOR_STATE",
)


def _checked_duration(text: str) -> str:
    if not seconds_in(text):
        raise ValueError(f"must be a duration {EXAMPLES}")
    return text


Duration = Annotated[str, AfterValidator(_checked_duration)]


class Section(BaseModel):
    """A table of henka.toml, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class _WithSettings(BaseModel):
    """A table of henka.toml whose undeclared keys are stream settings."""

    model_config = ConfigDict(extra="allow", frozen=True)

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _check(self) -> Any:
        parse_settings(self.settings)
        return self


class SettingsRule(_WithSettings):
    """Settings for the series that a selector matches."""

    match: Selector


class Join(_WithSettings):
    """A rule that joins series as channels, in one stream for each combination of `by` labels."""

    name: Annotated[str, Field(pattern=NAME, max_length=100)]
    by: Annotated[list[LabelName], Field(max_length=MAX_LABELS)] = []
    channels: Annotated[dict[LabelName, Selector], Field(min_length=2, max_length=MAX_CHANNELS)]
    step: Duration = "1m"  # the time that one row covers
    wait: Duration = "1m"  # how much longer than a step a row waits for absent channels

    @model_validator(mode="after")
    def _check_counter(self) -> Any:
        if "counter" in self.settings:
            raise ValueError("counter is for each series: give it under prometheus.settings")
        return self


@dataclass(frozen=True, slots=True)
class Target:
    """A stream, or one channel of a joined stream, that receives a series' samples."""

    stream: str
    labels: dict[str, str]
    defaults: dict[str, Any]  # the stream's settings, where the user has set none
    series: str  # identifies the series: the name that its stream would have without a join
    counter: bool
    join: Join | None = None
    channel: str = ""


class Rules(Section):
    """The `prometheus` table of henka.toml."""

    keep: list[Selector] = ["*"]
    drop: list[Selector] = []
    expire_after: Duration = "14d"
    settings: list[SettingsRule] = []
    join: list[Join] = []

    def targets(self, labels: dict[str, str]) -> list[Target]:
        """List where the samples of the series with these labels go. A dropped one has none.

        A series that is joined gets no stream of its own, and `keep` and `drop` do not apply to it.
        """
        metric = labels.get(METRIC_LABEL, "")
        others = (text for name, text in labels.items() if name != METRIC_LABEL)
        name = _stream_name([metric, *others], labels)
        settings = DEFAULT_SETTINGS | {"counter": metric.endswith(COUNTER_SUFFIXES)}
        settings |= {"pages_alone": metric == "up"}
        for rule in self.settings:
            settings |= rule.settings if matches(rule.match, labels) else {}
        counter = bool(settings["counter"])
        joined = [
            _join_target(join, channel, labels, name, counter)
            for join in self.join
            for channel, selector in join.channels.items()
            if matches(selector, labels)
        ]
        if (
            joined
            or not _matches_any(self.keep, labels)
            or _matches_any([*self.drop, *FEEDBACK_METRICS], labels)
        ):
            return joined
        return [Target(name, labels, settings, name, counter)]


def _join_target(
    join: Join, channel: str, labels: dict[str, str], series: str, counter: bool
) -> Target:
    """Build the target for one channel of a join.

    A stream's channels and step are fixed, so they go into its name's hash: changing either starts
    a new stream.
    """
    shared = {name: labels[name] for name in sorted(join.by) if name in labels}
    identity = join.name, shared, sorted(join.channels), seconds_in(join.step)
    name = _stream_name([join.name, *shared.values()], identity)
    return Target(name, shared, DEFAULT_SETTINGS | join.settings, series, counter, join, channel)


def _matches_any(selectors: Iterable[str], labels: Mapping[str, str]) -> bool:
    return any(matches(selector, labels) for selector in selectors)


def _stream_name(parts: list[str], identity: object) -> str:
    """Build a name from readable parts, and make it unique with a hash of `identity`.

    Stored streams are found by this name, so the way it is built must not change.
    """
    readable = re.sub(r"[^A-Za-z0-9_.:-]+", "_", ".".join(parts)).lstrip("_.:-") or "series"
    digest = blake2b(json.dumps(identity, sort_keys=True).encode(), digest_size=6).hexdigest()
    return f"{readable[:187]}.{digest}"
