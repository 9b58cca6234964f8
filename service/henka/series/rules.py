"""Which series become which streams, and with what settings."""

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
from henka.schema.settings import parse_settings
from henka.series.selectors import METRIC, Selector, matches

DEFAULTS = {"false_alarm_every": "1y"}  # so that a thousand series do not page daily
COUNTER_ENDINGS = ("_total", "_count", "_sum", "_bucket")
# These echo streams and alarms, so each would breed more of both.
ECHOES = ("henka_stream*", "henka_alarm_raised*", "ALERTS", "ALERTS_FOR_STATE")


def _duration(text: str) -> str:
    if not seconds_in(text):
        raise ValueError(f"must be a duration {EXAMPLES}")
    return text


Duration = Annotated[str, AfterValidator(_duration)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _WithSettings(BaseModel):
    """Its other keys are a stream's settings."""

    model_config = ConfigDict(extra="allow", frozen=True)

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _check(self) -> Any:
        parse_settings(self.settings)
        return self


class SettingsRule(_WithSettings):
    match: Selector


class Join(_WithSettings):
    """One stream for each set of values of the labels `by`."""

    name: Annotated[str, Field(pattern=NAME, max_length=100)]
    by: Annotated[list[LabelName], Field(max_length=MAX_LABELS)] = []
    channels: Annotated[dict[LabelName, Selector], Field(min_length=2, max_length=MAX_CHANNELS)]
    step: Duration = "1m"
    wait: Duration = "1m"

    @model_validator(mode="after")
    def _check_counter(self) -> Any:
        if "counter" in self.settings:
            raise ValueError("counter is for each series: give it under prometheus.settings")
        return self


@dataclass(frozen=True, slots=True)
class Target:
    """Where one series' samples go."""

    stream: str
    labels: dict[str, str]
    defaults: dict[str, Any]
    series: str  # the name of the stream that it would have by itself
    counter: bool
    join: Join | None = None
    channel: str = ""


class Rules(Section):
    keep: list[Selector] = ["*"]
    drop: list[Selector] = []
    expire_after: Duration = "14d"
    settings: list[SettingsRule] = []
    join: list[Join] = []

    def targets(self, labels: dict[str, str]) -> list[Target]:
        metric = labels.get(METRIC, "")
        others = (text for name, text in labels.items() if name != METRIC)
        name = _stream_name([metric, *others], labels)
        settings = DEFAULTS | {"counter": metric.endswith(COUNTER_ENDINGS)}
        for rule in self.settings:
            settings |= rule.settings if matches(rule.match, labels) else {}
        counter = bool(settings["counter"])
        joined = [
            _joined(join, channel, labels, name, counter)
            for join in self.join
            for channel, selector in join.channels.items()
            if matches(selector, labels)
        ]
        if joined or not _any(self.keep, labels) or _any([*self.drop, *ECHOES], labels):
            return joined
        return [Target(name, labels, settings, name, counter)]


def _joined(join: Join, channel: str, labels: dict[str, str], series: str, counter: bool) -> Target:
    """Other channels or another step make another stream, since a stream's are fixed."""
    shared = {name: labels[name] for name in sorted(join.by) if name in labels}
    identity = join.name, shared, sorted(join.channels), seconds_in(join.step)
    name = _stream_name([join.name, *shared.values()], identity)
    return Target(name, shared, DEFAULTS | join.settings, series, counter, join, channel)


def _any(selectors: Iterable[str], labels: Mapping[str, str]) -> bool:
    return any(matches(selector, labels) for selector in selectors)


def _stream_name(parts: list[str], identity: object) -> str:
    """Readable, and then unique. Stored streams depend on this staying as it is."""
    readable = re.sub(r"[^A-Za-z0-9_.:-]+", "_", ".".join(parts)).lstrip("_.:-") or "series"
    digest = blake2b(json.dumps(identity, sort_keys=True).encode(), digest_size=6).hexdigest()
    return f"{readable[:187]}.{digest}"
