"""What a run over whole series gives its caller."""

# ruff: noqa: PLC0415

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, PrivateAttr

from henka.incidents.groups import GROUP_BY
from henka.incidents.replay import incidents_of, members_of, seconds_of
from henka.offline.parallel import Job, run_all
from henka.offline.runs import Run
from henka.schema.alarms import Alarm, in_stream, last_revisions
from henka.schema.incidents import Incident
from henka.tables.table import Series

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Source:
    """What a result was made from. It has no part in whether two results are equal."""

    series: dict[str | None, Series] = field(default_factory=dict, compare=False)  # by stream
    index: Any = field(default=None, compare=False)  # the caller's, if it gave a pandas object


class Presentable(BaseModel, frozen=True):
    """Lets a result be tabled and drawn, and show itself in a notebook."""

    _source: Source = PrivateAttr(default_factory=Source)

    if TYPE_CHECKING:
        alarms: list[Alarm]

    def _made_from(self, source: Source) -> Self:
        self._source = source  # type: ignore[misc]  # a private attribute is not frozen
        return self

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each alarm, indexed by the caller's own index at its onset."""
        from henka.offline.notebook import alarm_frame

        return alarm_frame(self.alarms, self._source.series, self._source.index)

    def plot(self, title: str = "") -> "Figure":
        """Draw the series with its alarms or, of many, those that changed."""
        from henka.offline.drawing import draw_many, draw_one

        if None in (series := self._source.series):
            return draw_one(series[None], self.alarms, title)
        return draw_many(list(series.values()), self.alarms, title)

    def _repr_png_(self) -> bytes | None:
        from henka.offline.drawing import as_png

        return as_png(self.plot()) if self._source.series else None

    def _repr_html_(self) -> str:
        from henka.offline.notebook import as_html

        return as_html(self.alarms, getattr(self, "incidents", []), self._repr_png_())


class Result(Presentable, frozen=True):
    count: int
    order: int
    latent_dimension: int | None
    channel_orders: dict[str, int] | None
    period: float | None
    alarms: list[Alarm]

    @classmethod
    def of(cls, series: Series, run: Run, index: Any = None) -> "Result":
        result = Result(
            count=len(series.rows),
            order=run.final.order,
            latent_dimension=run.final.latent_dimension,
            channel_orders=run.final.channel_orders,
            period=run.final.period,
            alarms=last_revisions(run.events),
        )
        return result._made_from(Source({None: series}, index))


class Fleet(Presentable, frozen=True):
    results: dict[str, Result]  # by stream
    alarms: list[Alarm]  # of all streams, as last revised, in the order in which they were raised
    incidents: list[Incident]  # as last revised, in the order in which they opened

    @classmethod
    def of(
        cls,
        jobs: Sequence[Job],
        group_by: Sequence[str] = GROUP_BY,
        advance: Callable[[int], None] = lambda _: None,
        index: Any = None,
        may_share: bool = True,
    ) -> Self:
        """Run a detector on each series, and group their alarms as a server would."""
        results, members = {}, []
        for (series, settings), run in zip(jobs, run_all(jobs, advance, may_share), strict=True):
            events = [of_stream(each, series) for each in run.events]
            results[series.name] = Result.of(series, run._replace(events=events), index)
            members += members_of(events, series.rows, settings.pages_alone)
        members.sort(key=lambda each: each.heard)
        end = max(
            (seconds_of(series.rows)[-1] for series, _ in jobs if len(series.rows)), default=0
        )
        labels = (series.labels for series, _ in jobs)
        fleet = cls(
            results=results,
            alarms=last_revisions([each.alarm for each in members]),
            incidents=incidents_of(members, labels, group_by, float(end)),
        )
        return fleet._made_from(Source({series.name: series for series, _ in jobs}, index))


def of_stream(alarm: Alarm, series: Series) -> Alarm:
    """Give an alarm its stream's name and labels, and an id that no other stream's alarm has."""
    return in_stream(alarm, series.name, series.labels, series.name)
