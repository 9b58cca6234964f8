"""The rules that decide which series become which streams, and with what settings."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from henka.schema.batch import MAX_CHANNELS
from henka.schema.durations import EXAMPLES, seconds_in
from henka.schema.names import MAX_LABELS, NAME, LabelName
from henka.schema.selectors import Selector
from henka.schema.settings import parse_settings


def checked_duration(text: str) -> str:
    if not seconds_in(text):
        raise ValueError(f"must be a duration {EXAMPLES}")
    return text


Duration = Annotated[str, AfterValidator(checked_duration)]


class Section(BaseModel):
    """A table of henka.toml, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class WithSettings(BaseModel):
    """A table of henka.toml whose undeclared keys are stream settings."""

    model_config = ConfigDict(extra="allow", frozen=True)

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _check(self) -> Any:
        parse_settings(self.settings)
        return self


class SettingsRule(WithSettings):
    """Settings for the series that a selector matches."""

    match: Selector


class Join(WithSettings):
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


class Rules(Section):
    """The `prometheus` table of henka.toml, which applies to every collector."""

    keep: list[Selector] = ["*"]
    drop: list[Selector] = []
    expire_after: Duration = "14d"
    replica_labels: list[LabelName] = ["__replica__", "prometheus_replica"]
    settings: list[SettingsRule] = []
    join: list[Join] = []
